// Picks among a kernel's candidates: from the store, or else by timing them.
#include "core/runtime/prepare/tuner.hpp"

#include <algorithm>

#include "core/environment/host.hpp"
#include "core/raster/algebra.hpp"
#include "core/registry/node_view.hpp"
#include "core/runtime/prepare/rehearsal.hpp"
#include "core/schedule/assignment.hpp"

namespace tenon::core {
namespace {

std::vector<std::string> list_candidates(const Node& node, const Host& host,
                                         tenon_tune_effort effort) {
  const Creator& creator = *node.assignment->best().creator;
  const auto table = find_extension<tenon_tune>(creator, TENON_EXTENSION_TUNE);
  std::vector<std::string> names;
  const auto add = [](const tenon_candidates* list, const char* name) {
    tenon_error ignored;  // a candidate that cannot be kept is one that is not tried
    sdk::guard(&ignored, [&] {
      static_cast<std::vector<std::string>*>(list->host_data)->emplace_back(name);
    });
  };
  const tenon_candidates candidates{sizeof candidates, effort, add, &names};
  const bool is_raster = node.assignment->way == Assignment::Way::raster;
  const Node raster = is_raster ? as_raster(node) : Node();
  tenon_error error{};
  const tenon_status status =
      table.list(creator.abi.user_data, NodeView(is_raster ? raster : node).get(),
                 host.environment(*creator.backend), &candidates, &error);
  creator.backend->check(status, error);
  return names;
}

/// All about a node that can bear on its speed.
std::string signature(const Node& node) {
  std::string text = node.op->name;
  for (const Values* operands : {&node.inputs, &node.outputs}) {
    for (const ValuePtr& value : *operands) {
      if (!value) continue;
      text += fmt::format(" {}:{}:{}", dtype_name(value->dtype()), to_string(value->hint.shape),
                          format_name(value->format));
    }
  }
  for (const Attribute& attribute : node.attributes) {
    text += " " + attribute.name;
    for (const int64_t number : attribute.integers) text += fmt::format(",{}", number);
    for (const std::string& word : attribute.strings) text += "," + word;
  }
  for (const tenon_instruction& instruction : node.expression) {
    text += fmt::format(" #{}", instruction.opcode);
  }
  for (const Graph& body : node.bodies) {
    for (const Node& part : body.nodes) text += " (" + signature(part) + ")";
  }
  return text;
}

/// Movement between plain tensors, other than of whole ones, which the planner mostly aliases.
bool is_plain_copy(const Node& node) {
  const auto is_plain = [](const ValuePtr& value) {
    return !value || value->format == TENON_FORMAT_PLAIN;
  };
  return node.assignment->way == Assignment::Way::raster &&
         std::ranges::all_of(node.inputs, is_plain) && is_plain(node.outputs[0]) &&
         !std::ranges::all_of(hint_regions(node), is_contiguous);
}

bool can_rehearse(const Node& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ValuePtr& input = node.inputs[i];
    if (!input || !is_shaping_input(node, i)) continue;
    if (!input->constant() || !input->facts.is_small()) return false;
  }
  return !node.op->data_dependent && node.outputs[0] && product(node.outputs[0]->hint.shape) != 0 &&
         (node.assignment->way == Assignment::Way::kernel || is_plain_copy(node));
}

/// A candidate may find only now that the device cannot run it.
template <class Work>
void unless_unsupported(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.status() != TENON_ERROR_UNSUPPORTED) throw;
  }
}

std::optional<std::string> fastest(const Node& node, const Host& host,
                                   const std::vector<std::string>& names,
                                   tenon_tune_effort effort) {
  Rehearsal rehearsal(node);
  const int samples = effort == TENON_TUNE_FAST ? 5 : 15;
  std::map<double, std::string> by_time;
  // A device may compile in the background, so several candidates are made before one is timed.
  const size_t batch = node.assignment->device() != nullptr ? 8 : 1;
  for (size_t first = 0; first < names.size(); first += batch) {
    std::map<size_t, Rehearsal::Trial> trials;
    for (size_t i = first; i < std::min(first + batch, names.size()); ++i) {
      unless_unsupported([&] {
        trials.emplace(i, rehearsal.resize(std::make_unique<Kernel>(node, host, names[i].c_str())));
      });
    }
    for (const auto& trial : trials) {
      unless_unsupported([&] {
        const std::string& name = names[trial.first];
        const double seconds = rehearsal.time(trial.second, samples);
        by_time.emplace(seconds, name);
        host.log(TENON_LOG_DEBUG,
                 fmt::format("timed {}: {} at {:.1f} us", node.describe(), name, seconds * 1e6));
      });
    }
  }
  if (by_time.empty()) return std::nullopt;
  const auto& [seconds, name] = *by_time.begin();
  host.log(TENON_LOG_INFO, fmt::format("tuned {}: {}, the fastest of {} at {:.1f} us",
                                       node.describe(), name, names.size(), seconds * 1e6));
  return name;
}

}  // namespace

Tuner::Tuner(const Graph& graph, Host& host, tenon_tune_effort effort, Progress progress)
    : host_(&host),
      effort_(effort),
      may_time_(effort != TENON_TUNE_OFF),
      progress_(std::move(progress)) {
  const PreparedSection* prepared = host.store().prepared();
  if (!may_time_ && prepared != nullptr) effort_ = prepared->tune();
  total_ = count_tunable(graph);
}

size_t Tuner::count_tunable(const Graph& graph) const {
  size_t count = 0;
  for (const Node& node : graph.nodes) {
    count += is_tunable(node) ? 1 : 0;
    for (const Graph& body : node.bodies) count += node.op->run_by_core ? count_tunable(body) : 0;
  }
  return count;
}

bool Tuner::is_tunable(const Node& node) const {
  return effort_ != TENON_TUNE_OFF && node.assignment->has_kernel() &&
         find_extension<tenon_tune>(*node.assignment->best().creator, TENON_EXTENSION_TUNE).list &&
         can_rehearse(node);
}

std::optional<std::string> Tuner::choose(const Node& node) {
  if (!is_tunable(node)) return std::nullopt;
  std::optional<std::string> name = recall_or_time(node);
  ++done_;
  if (has_timed_) progress_(done_, total_);
  return name;
}

std::optional<std::string> Tuner::recall_or_time(const Node& node) {
  const std::vector<std::string> names = list_candidates(node, *host_, effort_);
  if (names.size() < 2) return std::nullopt;

  const Creator& creator = *node.assignment->best().creator;
  const size_t threads = node.assignment->device() != nullptr ? 0 : host_->thread_count();
  const EntryName entry{EntryKind::choice, host_->store_scope(*creator.backend),
                        fmt::format("tune {} effort {} threads {} {}", creator.name, effort_,
                                    threads, signature(node))};
  const std::span<const std::byte> kept = host_->store().find(entry);
  const std::string_view remembered(reinterpret_cast<const char*>(kept.data()), kept.size());
  if (std::find(names.begin(), names.end(), remembered) != names.end()) {
    return std::string(remembered);
  }
  if (!may_time_) return std::nullopt;
  has_timed_ = true;
  std::optional<std::string> name = fastest(node, *host_, names, effort_);
  if (name) host_->store().put(entry, std::as_bytes(std::span(*name)));
  return name;
}

}  // namespace tenon::core
