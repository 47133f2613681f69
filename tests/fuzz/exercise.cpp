// Feeds and runs a model under tight limits, and stops it before it takes long.
#include "exercise.hpp"

#include <tenon/sdk/tensor.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "dice.hpp"

namespace tenon::fuzz {
namespace {

constexpr double most_elements = 1 << 16;
/// Of one run, in arithmetic and in elements written.
constexpr double most_work = 1 << 19;

const Setting limits = {{"threads", "1"},
                        {"max-memory", "4M"},
                        {"max-nodes", "2000"},
                        {"max-trips", "64"},
                        {"max-nesting", "8"}};

bool succeeds(tenon_status status) {
  if (status == TENON_ERROR_INTERNAL || status == TENON_ERROR_PLUGIN ||
      status == TENON_ERROR_NO_BACKEND) {
    report(tenon_status_name(status));
  }
  static const bool is_verbose = secure_getenv("TENON_FUZZ_VERBOSE") != nullptr;
  if (status != TENON_OK && is_verbose) std::fprintf(stderr, "%s\n", tenon_last_error());
  return status == TENON_OK;
}

double count_of(const tenon_tensor* tensor) {
  return tensor != nullptr ? static_cast<double>(sdk::Tensor(*tensor).count()) : 0;
}

int32_t stop_long_run(void* spent, const tenon_step_event* step) {
  constexpr double work_of_any_step = 1024;
  double& work = *static_cast<double*>(spent);
  work += work_of_any_step + step->flops + count_of(step->outputs[0]);
  return work > most_work ? 1 : 0;
}

/// Small numbers, which suit indices and shapes, and in some feeds a few that suit nothing.
template <class T>
void fill(std::vector<std::byte>& bytes, Dice& dice) {
  const bool is_hostile = dice.one_in(3);
  const int64_t most = dice.between(0, 4);
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(T)) {
    const bool is_extreme = is_hostile && dice.one_in(4);
    T element{};
    if constexpr (std::is_integral_v<T>) {
      element = static_cast<T>(is_extreme ? dice.extreme_integer() : dice.between(0, most));
    } else {
      const double ordinary = static_cast<double>(dice.between(-8, 24)) / 8;
      element = T(static_cast<sdk::Arithmetic<T>>(is_extreme ? dice.extreme_real() : ordinary));
    }
    std::memcpy(&bytes[offset], &element, sizeof element);
  }
}

/// Nothing if it would be large.
std::optional<Feed> invent_feed(const tenon_port& port, Dice& dice) {
  Feed feed{port.dtype, {port.hint_dims, port.hint_dims + port.hint_rank}};
  const int64_t open_size = dice.between(0, 5);
  double count = 1;
  for (size_t axis = 0; axis < feed.dims.size(); ++axis) {
    if (port.rank < 0 || port.dims[axis] < 0) feed.dims[axis] = open_size;
    count *= static_cast<double>(feed.dims[axis]);
  }
  if (count > most_elements) return std::nullopt;
  feed.bytes.resize(sdk::byte_size(port.dtype, static_cast<size_t>(count)));
  if (!sdk::is_narrow(port.dtype)) {
    sdk::visit_dtype(port.dtype, [&]<class T>(T) { fill<T>(feed.bytes, dice); });
  }
  return feed;
}

/// Adds to `feeds` those that are missing.
bool bind_inputs(const tenon_model* model, tenon_session* session, Feeds& feeds, Dice& dice) {
  for (size_t i = 0; const tenon_port* port = tenon_model_input(model, i); ++i) {
    if (!feeds.contains(port->name)) {
      std::optional<Feed> invented = invent_feed(*port, dice);
      if (!invented) return false;
      feeds.emplace(port->name, std::move(*invented));
    }
    const Feed& feed = feeds.at(port->name);
    if (!succeeds(tenon_session_set_input(session, port->name, feed.dtype, feed.dims.size(),
                                          feed.dims.data(), feed.bytes.data()))) {
      return false;
    }
  }
  return true;
}

/// A result must lie in memory, and have the shape that the model promised.
void check_outputs(const tenon_model* model, const tenon_session* session) {
  for (size_t i = 0; const tenon_port* port = tenon_model_output(model, i); ++i) {
    const tenon_tensor& output = *tenon_session_output(session, i);
    const auto allows = [](int64_t promised, int64_t dim) {
      return promised < 0 || promised == dim;
    };
    const bool fits = port->rank < 0 || std::equal(port->dims, port->dims + port->rank, output.dims,
                                                   output.dims + output.rank, allows);
    if (!fits || port->dtype != output.dtype) report("an output is not as its port says");
    std::vector<std::byte> copy(
        sdk::byte_size(output.dtype, static_cast<size_t>(count_of(&output))));
    if (!copy.empty()) succeeds(tenon_tensor_read(&output, copy.data(), copy.size()));
  }
}

bool run(const tenon_model* model, const Feeds& given, Dice& dice) {
  tenon_session* session = nullptr;
  if (!succeeds(tenon_session_create(model, &session))) return false;
  const std::unique_ptr<tenon_session, void (*)(tenon_session*)> owner(session,
                                                                       tenon_session_destroy);
  // A second run meets the first one's states, and other shapes where they are open.
  const bool runs_again = tenon_model_state_count(model) != 0 || dice.one_in(4);
  bool has_run = false;
  for (int round = 0; round < (runs_again ? 2 : 1); ++round) {
    Feeds feeds = round == 0 || dice.one_in(2) ? given : Feeds();
    double work = 0;
    succeeds(tenon_session_set_callbacks(session, stop_long_run, nullptr, &work));
    if (!bind_inputs(model, session, feeds, dice) || !succeeds(tenon_session_run(session)))
      continue;
    check_outputs(model, session);
    has_run = true;
  }
  return has_run;
}

}  // namespace

void report(const char* fault) {
  std::fprintf(stderr, "FAULT: %s: %s\n", fault, tenon_last_error());
  std::abort();
}

const std::vector<Setting>& settings() {
  static const std::vector<Setting> all = {{},
                                           {},
                                           {{"backends", "cpu"}},
                                           {{"backends", "cpu"}, {"simplify", "false"}},
                                           {{"backends", "bolt"}},
                                           {{"backends", "bolt"}, {"threads", "2"}},
                                           {{"backends", "reference"}},
                                           {{"backends", "reference"}, {"simplify", "false"}},
                                           {{"precision", "fp16"}},
                                           {{"precision", "bf16"}, {"threads", "2"}}};
  return all;
}

bool exercise(const Load& load, const Setting& setting, const Feeds& feeds, uint64_t seed) {
  tenon_options* options = nullptr;
  succeeds(tenon_options_create(&options));
  for (const Setting* part : {&limits, &setting}) {
    for (const auto& [key, value] : *part) {
      if (!succeeds(tenon_options_set(options, key.c_str(), value.c_str()))) report("bad option");
    }
  }
  tenon_model* model = nullptr;
  const bool is_loaded = succeeds(load(options, &model));
  tenon_options_destroy(options);
  if (!is_loaded) return false;
  const std::unique_ptr<tenon_model, void (*)(tenon_model*)> owner(model, tenon_model_destroy);

  Dice dice(seed);
  if (dice.one_in(4)) {
    const tenon_step* const* steps = nullptr;
    size_t count = 0;
    succeeds(tenon_model_steps(model, &steps, &count));
  }
  return run(model, feeds, dice);
}

}  // namespace tenon::fuzz
