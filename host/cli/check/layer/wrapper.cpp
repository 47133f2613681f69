// The functions that the host calls in place of a watched creator's.
#include <chrono>
#include <thread>

#include "cli/check/layer/layout.hpp"
#include "cli/check/layer/watch.hpp"

namespace tenon::cli {
namespace {

struct WrappedKernel {
  WatchedCreator* creator;
  void* handle;
  bool is_watched = false;
  Regime regime;
  bool has_epilogue = false;
  CallTerms terms;  // as far as they are known before a resize
};

struct WrappedState {
  void* handle = nullptr;
  CallTerms terms;
};

WatchedCreator& creator_of(void* user_data) {
  return *static_cast<WatchedCreator*>(user_data);
}

/// The others step aside, so that a finding is the pinned kernel's own. Those stay on that it
/// cannot do without: a Raster, the parts of a subgraph, and the last resort for other ops.
bool steps_aside(const WatchedCreator& creator) {
  const WatchedCreator* pinned = watch().regime.pinned;
  if (pinned == nullptr || pinned == &creator || pinned->backend != creator.backend) return false;
  const bool is_needed = creator.op == "Raster" || pinned->op == "Subgraph" ||
                         creator.backend->abi.kind == TENON_BACKEND_LAST_RESORT;
  return creator.op == pinned->op || !is_needed;
}

/// Puts a question to a creator unless it steps aside, and notes why a pinned one declines.
template <class Question>
tenon_status ask(WatchedCreator& creator, tenon_error* error, Question question) {
  if (steps_aside(creator)) {
    return tenon_fail(error, TENON_ERROR_UNSUPPORTED, "another kernel is being checked");
  }
  const tenon_status status = question();
  if (status != TENON_OK && watch().regime.pinned == &creator) {
    creator.refusal.assign(error->message, strnlen(error->message, sizeof error->message));
  }
  return status;
}

tenon_status wrapped_accept(void* user_data, const tenon_node* node,
                            const tenon_environment* environment, tenon_offer* offer,
                            tenon_error* error) {
  WatchedCreator& creator = creator_of(user_data);
  const tenon_creator& abi = creator.abi;
  const tenon_status status = ask(creator, error, [&] {
    return abi.accept ? abi.accept(abi.user_data, node, environment, offer, error) : TENON_OK;
  });
  // A subgraph is taken only if it costs less than its parts.
  const WatchedCreator* pinned = watch().regime.pinned;
  if (pinned != nullptr && offer->cost >= 0) offer->cost = pinned == &creator ? 0 : offer->cost + 1;
  return status;
}

/// The host does not say which offer it took, so the creator is asked once more.
std::vector<uint32_t> offered_flags(const WatchedCreator& creator, const tenon_node& node,
                                    const tenon_environment* environment) {
  if (creator.op == "Raster") return {};  // its inputs are not those of the node
  std::vector<uint32_t> flags(node.input_count);
  if (creator.abi.accept == nullptr) return flags;
  std::vector<tenon_format> formats;
  for (const auto operands :
       {std::span(node.inputs, node.input_count), std::span(node.outputs, node.output_count)}) {
    for (const tenon_operand* operand : operands) {
      formats.push_back(operand != nullptr ? operand->format : TENON_FORMAT_PLAIN);
    }
  }
  tenon_offer offer{sizeof offer, 0, formats.data(), flags.data(), &formats[node.input_count]};
  concerning("asked again about a node that it had accepted", [&] {
    call_plugin(creator.abi.accept, creator.abi.user_data, &node, environment, &offer);
  });
  return flags;
}

std::vector<std::string> list_candidates(const WatchedCreator& creator, const tenon_node& node,
                                         const tenon_environment* environment) {
  std::vector<std::string> names;
  const auto table = extension_of<tenon_tune>(creator.abi, TENON_EXTENSION_TUNE);
  if (table.list == nullptr || watch().regime.listing == TENON_TUNE_OFF) return names;
  const auto add = [](const tenon_candidates* list, const char* name) {
    static_cast<std::vector<std::string>*>(list->host_data)->emplace_back(name);
  };
  const tenon_candidates list{sizeof list, watch().regime.listing, add, &names};
  call_plugin(table.list, creator.abi.user_data, &node, environment, &list);
  return names;
}

std::byte zero_point_of(const tenon_operand* output) {
  const tenon_quantisation* quantisation = output != nullptr ? output->quantisation : nullptr;
  if (quantisation == nullptr || quantisation->zero_points == nullptr) return {};
  return static_cast<std::byte>(quantisation->zero_points[0]);
}

/// Notes a watched kernel's terms, and names its candidate in the node.
void study(WrappedKernel& kernel, tenon_node& node, const tenon_environment* environment) {
  const WatchedCreator& creator = *kernel.creator;
  Tally& tally = *kernel.creator->tally;
  kernel.is_watched = true;
  kernel.regime = watch().regime;
  kernel.has_epilogue = node.instruction_count != 0 && creator.op != "Elementwise";
  kernel.terms.input_flags = offered_flags(creator, node, environment);
  for (const uint32_t flags : kernel.terms.input_flags) tally.offered_flags |= flags;
  for (const tenon_operand* output : std::span(node.outputs, node.output_count)) {
    kernel.terms.zero_points.push_back(zero_point_of(output));
  }
  for (const std::string& name : list_candidates(creator, node, environment)) {
    if (name == kernel.regime.candidate) node.candidate = kernel.regime.candidate.c_str();
    if (std::ranges::count(tally.candidates, name) == 0) tally.candidates.push_back(name);
  }
}

tenon_status wrapped_prepare(void* user_data, const tenon_node* given,
                             const tenon_environment* environment, void** result,
                             tenon_error* error) {
  return sdk::guard(error, [&] {
    WatchedCreator& creator = creator_of(user_data);
    const tenon_creator& abi = creator.abi;
    const Regime& regime = watch().regime;
    auto kernel = std::make_unique<WrappedKernel>(WrappedKernel{&creator, abi.user_data});
    tenon_node node = *given;
    const bool is_subject =
        regime.pinned != nullptr ? regime.pinned == &creator : regime.backend == creator.backend;
    if (is_subject && !regime.is_timed) study(*kernel, node, environment);
    if (abi.prepare) call_plugin(abi.prepare, abi.user_data, &node, environment, &kernel->handle);
    if (kernel->is_watched) creator.tally->is_prepared = true;
    *result = kernel.release();
  });
}

bool writes_part(const tenon_raster& raster, const tenon_tensor& output) {
  size_t covered = 0;
  for (const tenon_region& region : std::span(raster.regions, raster.region_count)) {
    size_t count = 1;
    for (int32_t i = 0; i < region.rank; ++i) count *= static_cast<size_t>(region.axes[i].size);
    covered += count;
  }
  return raster.fill == 0 && sdk::byte_size(output.dtype, covered) < Footprint(output).size;
}

/// Shaping inputs, whose memory `resize` sees, stay as they are.
bool can_take_strides(const tenon_tensor* input, uint32_t flags) {
  return input != nullptr && (flags & ~TENON_INPUT_IN_PLACE) == TENON_INPUT_STRIDED &&
         input->format == TENON_FORMAT_PLAIN && input->strides == nullptr &&
         input->memory == nullptr && Tensor(*input).count() > 1 && !sdk::is_narrow(input->dtype);
}

void resize_kernel(const WrappedKernel& kernel, tenon_resize_context& given, WrappedState& state) {
  CallTerms& terms = state.terms = kernel.terms;
  terms.strides.resize(given.input_count);
  terms.writes_part = given.raster != nullptr && writes_part(*given.raster, *given.outputs[0]);
  std::vector<tenon_tensor> strided(given.input_count);
  std::vector<const tenon_tensor*> inputs(given.inputs, given.inputs + given.input_count);
  for (size_t i = 0; i < terms.input_flags.size() && kernel.regime.is_strided; ++i) {
    if (!can_take_strides(inputs[i], terms.input_flags[i])) continue;
    terms.strides[i] = unusual_strides(Tensor(*inputs[i]).dims(), i);
    strided[i] = *inputs[i];
    strided[i].strides = terms.strides[i].data();
    inputs[i] = &strided[i];
    kernel.creator->tally->has_run_strided = true;
  }
  if (kernel.creator->abi.resize == nullptr) return;
  tenon_resize_context context = given;
  context.inputs = inputs.data();
  call_plugin(kernel.creator->abi.resize, kernel.handle, &context, &state.handle);
  context.inputs = given.inputs;
  given = context;
  terms.scratch_size = context.scratch_size;
}

tenon_status wrapped_resize(const void* kernel, tenon_resize_context* context, void** result,
                            tenon_error* error) {
  return sdk::guard(error, [&] {
    auto state = std::make_unique<WrappedState>();
    resize_kernel(*static_cast<const WrappedKernel*>(kernel), *context, *state);
    *result = state.release();
  });
}

/// Every other caller waits a little for the next, so that even short runs overlap.
void meet_another_run() {
  using Clock = std::chrono::steady_clock;
  static std::atomic<size_t> arrivals = 0;
  const size_t arrival = arrivals.fetch_add(1, std::memory_order_relaxed);
  const auto deadline = Clock::now() + std::chrono::microseconds(200);
  while (arrival % 2 == 0 && arrivals.load(std::memory_order_relaxed) == arrival + 1 &&
         Clock::now() < deadline) {
    std::this_thread::yield();
  }
}

void run_watched(const WrappedKernel& kernel, const WrappedState& state,
                 const tenon_run_context& context) {
  const KernelCall call = [&](const tenon_run_context& shown) {
    call_plugin(kernel.creator->abi.run, kernel.handle, state.handle, &shown);
  };
  Tally& tally = *kernel.creator->tally;
  if (kernel.regime.is_guarded) {
    const WatchedBackend& backend = *kernel.creator->backend;
    const Space space{backend.has_device() ? &backend.device : nullptr, context.environment->device,
                      context.queue};
    if (run_guarded(call, context, space, state.terms, watch().placement)) {
      tally.has_run_in_place = true;
    }
  } else {
    meet_another_run();
    call(context);
  }
  tally.has_run = true;
  if (kernel.has_epilogue) tally.has_run_epilogue = true;
}

tenon_status wrapped_run(const void* raw_kernel, const void* raw_state,
                         const tenon_run_context* context, tenon_error* error) {
  const auto& kernel = *static_cast<const WrappedKernel*>(raw_kernel);
  const auto& state = *static_cast<const WrappedState*>(raw_state);
  if (!kernel.is_watched)
    return kernel.creator->abi.run(kernel.handle, state.handle, context, error);
  return sdk::guard(error, [&] { run_watched(kernel, state, *context); });
}

void wrapped_release_state(const void* raw_kernel, void* raw_state) {
  const auto& kernel = *static_cast<const WrappedKernel*>(raw_kernel);
  const std::unique_ptr<WrappedState> state(static_cast<WrappedState*>(raw_state));
  const auto release = kernel.creator->abi.release_state;
  if (release != nullptr && state->handle != nullptr) release(kernel.handle, state->handle);
}

void wrapped_release(void* raw_kernel) {
  const std::unique_ptr<WrappedKernel> kernel(static_cast<WrappedKernel*>(raw_kernel));
  const tenon_creator& abi = kernel->creator->abi;
  if (abi.prepare != nullptr && abi.release != nullptr) abi.release(kernel->handle);
}

tenon_status wrapped_find(void* user_data, const tenon_graph* graph, tenon_error* error) {
  const tenon_creator& abi = creator_of(user_data).abi;
  return extension_of<tenon_subgraph>(abi, TENON_EXTENSION_SUBGRAPH)
      .find(abi.user_data, graph, error);
}

tenon_status wrapped_supports(void* user_data, const tenon_node* node,
                              const tenon_environment* environment, tenon_error* error) {
  WatchedCreator& creator = creator_of(user_data);
  const auto table = extension_of<tenon_partition>(creator.abi, TENON_EXTENSION_PARTITION);
  return ask(creator, error,
             [&] { return table.supports(creator.abi.user_data, node, environment, error); });
}

/// The host gets no tuning table, since the layer names the candidates itself.
const void* wrapped_extension(void* user_data, const char* name) {
  const WatchedCreator& creator = creator_of(user_data);
  const std::string_view wanted = name;
  if (wanted == TENON_EXTENSION_SUBGRAPH && creator.subgraph.find) return &creator.subgraph;
  if (wanted == TENON_EXTENSION_PARTITION && creator.partition.supports) return &creator.partition;
  return nullptr;
}

}  // namespace

tenon_creator wrap(WatchedCreator& creator) {
  creator.subgraph = extension_of<tenon_subgraph>(creator.abi, TENON_EXTENSION_SUBGRAPH);
  if (creator.subgraph.find != nullptr) creator.subgraph.find = wrapped_find;
  creator.partition = extension_of<tenon_partition>(creator.abi, TENON_EXTENSION_PARTITION);
  if (creator.partition.supports != nullptr) creator.partition.supports = wrapped_supports;
  tenon_creator wrapper = creator.abi;
  wrapper.user_data = &creator;
  wrapper.accept = wrapped_accept;
  wrapper.prepare = wrapped_prepare;
  wrapper.resize = wrapped_resize;
  wrapper.run = wrapped_run;
  wrapper.release_state = wrapped_release_state;
  wrapper.release = wrapped_release;
  wrapper.extension = wrapped_extension;
  return wrapper;
}

}  // namespace tenon::cli
