// Runs each candidate on made-up data at the hint shapes.
#include "core/runtime/tuner.hpp"

#include <chrono>

#include "core/registry/node_view.hpp"
#include "core/runtime/host.hpp"
#include "core/runtime/kernel.hpp"
#include "core/schedule/assignment.hpp"

namespace tenon::core {
namespace {

std::vector<std::string> list_candidates(const Node& node, const Host& host,
                                         tenon_tune_effort effort) {
  const Creator& creator = *node.assignment->best().creator;
  const auto table = creator.extension<tenon_tune>(TENON_EXTENSION_TUNE);
  std::vector<std::string> names;
  if (table.list == nullptr) return names;
  const auto add = [](const tenon_candidates* list, const char* name) {
    tenon_error ignored;  // a candidate that cannot be kept is one that is not tried
    sdk::guard(&ignored, [&] {
      static_cast<std::vector<std::string>*>(list->host_data)->emplace_back(name);
    });
  };
  const tenon_candidates candidates{sizeof candidates, effort, add, &names};
  tenon_error error{};
  const tenon_status status = table.list(creator.abi.user_data, NodeView(node).get(),
                                         host.environment(*creator.backend), &candidates, &error);
  if (status != TENON_OK) throw Error(status, message_of(error));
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

/// A node's operands at the hint shapes: real small constants, since they may be indices or shapes,
/// and zeros for the rest.
class Rehearsal {
 public:
  explicit Rehearsal(const Node& node) : input_count_(node.inputs.size()) {
    for (const Values* operands : {&node.inputs, &node.outputs}) {
      for (const ValuePtr& value : *operands) pointers_.push_back(value ? add(*value) : nullptr);
    }
  }

  /// The least of several samples, in seconds.
  double time(const Kernel& kernel, int samples) {
    const size_t output_count = pointers_.size() - input_count_;
    tenon_resize_context resize{.input_count = input_count_,
                                .inputs = pointers_.data(),
                                .output_count = output_count,
                                .outputs = pointers_.data() + input_count_};
    const Kernel::State state = kernel.resize(resize);
    const Memory scratch(resize.scratch_size);
    tenon_run_context run{.input_count = input_count_,
                          .inputs = resize.inputs,
                          .output_count = output_count,
                          .outputs = resize.outputs,
                          .scratch = scratch.data()};
    double least = 1e30;
    for (int sample = 0; sample < samples; ++sample) {
      imitate_other_steps();
      const auto start = std::chrono::steady_clock::now();
      kernel.run(state, run);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      least = std::min(least, taken.count());
    }
    return least;
  }

 private:
  struct Operand {
    Dims dims;
    Memory memory;
    tenon_tensor tensor;
    bool is_constant;
  };

  const tenon_tensor* add(const Value& value) {
    Operand& operand = operands_.emplace_back();
    operand.dims = to_dims(value.hint.shape);
    operand.memory = Memory(checked_byte_size(value.dtype(), operand.dims, value.format));
    operand.is_constant = value.constant() != nullptr;
    std::memset(operand.memory.data(), 0, operand.memory.size());
    if (value.constant() && value.format == TENON_FORMAT_PLAIN && value.facts.is_small()) {
      std::copy_n(value.constant()->data(), value.constant()->byte_size(), operand.memory.data());
    }
    operand.tensor = {
        sizeof operand.tensor, operand.memory.data(), 0,
        value.dtype(),         value.format,          static_cast<int32_t>(operand.dims.size()),
        operand.dims.data()};
    return &operand.tensor;
  }

  /// In a real run the weights have left the core's own cache, and the inputs were just written.
  void imitate_other_steps() {
    std::memset(flush_.data(), 0, flush_.size());
    for (Operand& operand : operands_) {
      if (!operand.is_constant) std::memset(operand.memory.data(), 0, operand.memory.size());
    }
  }

  size_t input_count_;
  std::list<Operand> operands_;
  std::vector<const tenon_tensor*> pointers_;
  Memory flush_{size_t{4} << 20};
};

bool can_rehearse(const Node& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ValuePtr& input = node.inputs[i];
    if (!input || !is_shaping_input(node, i)) continue;
    if (!input->constant() || !input->facts.is_small()) return false;
  }
  return node.assignment->way == Assignment::Way::kernel && !node.op->data_dependent &&
         product(node.outputs[0]->hint.shape) != 0;
}

std::string fastest(const Node& node, const Host& host, const std::vector<std::string>& names,
                    tenon_tune_effort effort) {
  Rehearsal rehearsal(node);
  const int samples = effort == TENON_TUNE_FAST ? 5 : 15;
  std::map<double, std::string> by_time;
  for (const std::string& name : names) {
    by_time.emplace(rehearsal.time(Kernel(node, host, name.c_str()), samples), name);
  }
  const auto& [seconds, name] = *by_time.begin();
  host.log(TENON_LOG_INFO, fmt::format("tuned {}: {}, the fastest of {} at {:.1f} us",
                                       node.describe(), name, names.size(), seconds * 1e6));
  return name;
}

}  // namespace

std::optional<std::string> tune(const Node& node, Host& host, tenon_tune_effort effort) {
  if (effort == TENON_TUNE_OFF || !can_rehearse(node)) return std::nullopt;
  const std::vector<std::string> names = list_candidates(node, host, effort);
  if (names.size() < 2) return std::nullopt;

  const Creator& creator = *node.assignment->best().creator;
  const std::string scope = store_scope(*creator.backend);
  const std::string key = fmt::format("tune {} effort {} threads {} {}", creator.name, effort,
                                      host.thread_count(), signature(node));
  const std::span<const std::byte> kept = host.store().find(scope, key);
  const std::string_view remembered(reinterpret_cast<const char*>(kept.data()), kept.size());
  if (std::find(names.begin(), names.end(), remembered) != names.end()) {
    return std::string(remembered);
  }
  std::string name = fastest(node, host, names, effort);
  host.store().put(scope, key, std::as_bytes(std::span(name)));
  return name;
}

}  // namespace tenon::core
