// Builds the graph conv -> residual -> bias -> activation, and picks an engine for it.
#include "cuda/dense/cudnn_conv.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <utility>

#include "cuda/dense/cudnn_backend.hpp"
#include "cuda/frame/queue.hpp"

namespace tenon::cuda {
namespace {

/// The identities of a graph's tensors. Those between its operations follow.
enum TensorId : int64_t { x_id = 1, w_id, y_id, bias_id, residual_id, first_virtual_id };

class ConvGraph {
 public:
  ConvGraph(const sdk::Tensor& output, const CudnnConv& conv, const Fusion& fusion)
      : conv_(&conv),
        type_(output.dtype() == TENON_FLOAT32   ? CUDNN_DATA_FLOAT
              : output.dtype() == TENON_FLOAT16 ? CUDNN_DATA_HALF
                                                : CUDNN_DATA_BFLOAT16),
        output_dims_(dims(output.dim(0), output.dim(1), &sdk::WindowAxis::output)),
        remaining_(int{fusion.residual().has_value()} + int{fusion.bias().has_value()} +
                   int{fusion.activation() != Activation::none}),
        value_(next_value()) {
    add_convolution();
    if (fusion.residual()) add_sum(tensor(residual_id, output_dims_));
    if (fusion.bias()) {
      std::vector<int64_t> bias_dims(output_dims_.size(), 1);
      bias_dims[1] = output_dims_[1];
      add_sum(tensor(bias_id, bias_dims));
    }
    // cuDNN can clip too, but only in engines that are many times slower.
    if (fusion.activation() == Activation::relu) add_relu();
  }

  std::span<const Descriptor> operations() const { return operations_; }

 private:
  std::vector<int64_t> along_axes(int64_t sdk::WindowAxis::* member) const {
    std::vector<int64_t> values;
    for (const sdk::WindowAxis& axis : conv_->axes) values.push_back(axis.*member);
    return values;
  }

  std::vector<int64_t> dims(int64_t first, int64_t channels,
                            int64_t sdk::WindowAxis::* member) const {
    std::vector<int64_t> values = along_axes(member);
    values.insert(values.begin(), {first, channels});
    return values;
  }

  Descriptor tensor(int64_t id, const std::vector<int64_t>& dims) const {
    std::vector<int64_t> strides(dims.size(), 1);
    int64_t stride = dims[1];
    for (size_t axis = dims.size() - 1; axis > 1; stride *= dims[axis--]) strides[axis] = stride;
    strides[0] = stride;
    const bool is_virtual = id >= first_virtual_id;
    return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
             is_virtual ? CUDNN_DATA_FLOAT : type_)
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, dims)
        .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, int64_t{gpu::Device::least_alignment})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
        .finalize();
  }

  /// The result of the next operation, which for the last is the output.
  Descriptor next_value() {
    const int64_t id = remaining_ == 0 ? y_id : first_virtual_id + remaining_;
    --remaining_;
    return tensor(id, output_dims_);
  }

  void add_convolution() {
    using Axis = sdk::WindowAxis;
    Descriptor window(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    window.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::ssize(conv_->axes))
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, along_axes(&Axis::pad_begin))
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, along_axes(&Axis::pad_begin))
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, along_axes(&Axis::dilation))
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, along_axes(&Axis::stride));
    const auto x = dims(output_dims_[0], conv_->channels, &Axis::input);
    const auto w = dims(output_dims_[1], conv_->channels / conv_->groups, &Axis::kernel);
    operations_.push_back(
        Descriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, tensor(x_id, x))
            .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, tensor(w_id, w))
            .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, value_)
            .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window.finalize())
            .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, 1.0F)
            .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 0.0F)
            .finalize());
  }

  static Descriptor pointwise(cudnnPointwiseMode_t mode) {
    return Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
        .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  }

  /// An operation on the latest value.
  Descriptor follow(Descriptor function) {
    const Descriptor argument = std::exchange(value_, next_value());
    return Descriptor(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
        .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, argument)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, value_);
  }

  void add_sum(const Descriptor& addend) {
    Descriptor sum = follow(pointwise(CUDNN_POINTWISE_ADD));
    operations_.push_back(sum.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, addend).finalize());
  }

  /// The attribute is deprecated, but without it some engines turn NaN into 0, among them those
  /// with the note STRICT_NAN_PROP.
  void add_relu() {
    Descriptor relu = pointwise(CUDNN_POINTWISE_RELU_FWD);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    relu.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, CUDNN_PROPAGATE_NAN);
#pragma GCC diagnostic pop
    operations_.push_back(follow(relu).finalize());
  }

  const CudnnConv* conv_;
  cudnnDataType_t type_;
  std::vector<int64_t> output_dims_;
  int remaining_;  ///< operations after the one that makes the next value
  Descriptor value_;
  std::vector<Descriptor> operations_;
};

/// One try at finding an engine.
struct Attempt {
  const Fusion* fusion;
  std::optional<bool> has_tensor_cores;  ///< if it matters
  bool is_last_resort = false;
};

/// An engine must be exact and repeatable. One that compiles would do so again in every process.
bool is_acceptable(const Descriptor& configuration, const Attempt& attempt) {
  const auto engines =
      configuration.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
  if (engines.empty()) return false;
  const auto notes = engines[0].get<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto is_harmful = [](cudnnBackendNumericalNote_t note) {
    return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
           note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC || note == CUDNN_NUMERICAL_NOTE_FFT;
  };
  const bool has_tensor_cores = std::ranges::count(notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) != 0;
  if (attempt.has_tensor_cores.value_or(has_tensor_cores) != has_tensor_cores) return false;
  const auto habits = engines[0].get<cudnnBackendBehaviorNote_t>(
      CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  return std::ranges::none_of(notes, is_harmful) &&
         (attempt.is_last_resort ||
          std::ranges::count(habits, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0);
}

struct EnginePlan {
  Descriptor plan;
  size_t workspace_bytes;
};

std::optional<EnginePlan> make_plan(cudnnHandle_t handle, const Descriptor& configuration) {
  constexpr int64_t most_workspace = int64_t{1} << 30;
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
  if (!plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration).try_finalize()) return {};
  const auto bytes =
      plan.get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1);
  if (bytes.empty() || bytes[0] > most_workspace) return {};
  return EnginePlan{plan, static_cast<size_t>(bytes[0])};
}

/// The plan of that rank among those that cuDNN can make, or else the last of them.
std::optional<EnginePlan> choose_plan(cudnnHandle_t handle, const ConvGraph& conv, int64_t rank,
                                      const Attempt& attempt) {
  constexpr size_t most_configurations = 64;
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, conv.operations());
  if (!graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle).try_finalize())
    return {};
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE,
                attempt.is_last_resort ? CUDNN_HEUR_MODE_FALLBACK : CUDNN_HEUR_MODE_A);
  if (!heuristic.try_finalize()) return {};
  std::optional<EnginePlan> chosen;
  for (const Descriptor& configuration :
       heuristic.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                     most_configurations)) {
    if (!is_acceptable(configuration, attempt)) continue;
    std::optional<EnginePlan> plan = make_plan(handle, configuration);
    if (!plan) continue;
    chosen = std::move(plan);
    if (rank-- == 0) break;
  }
  return chosen;
}

struct CudnnRun {
  void operator()(const sdk::RunContext& context) const {
    std::array<int64_t, first_virtual_id> ids{};
    std::array<const void*, first_virtual_id> addresses{};
    size_t count = 0;
    const auto bind = [&](TensorId id, const void* address) {
      ids[count] = id;
      addresses[count++] = address;
    };
    bind(x_id, conv.scratch ? scratch_address(context, *conv.scratch) : context.input(0).bytes());
    bind(w_id, conv.weights);
    bind(y_id, context.output(0).bytes());
    if (fusion.bias()) bind(bias_id, context.input(*fusion.bias()).bytes());
    if (fusion.residual()) bind(residual_id, context.input(*fusion.residual()).bytes());

    const Current current(context.device<Device>().context());
    const Device::Queue& queue = context.queue<Device::Queue>();
    Descriptor operands(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    operands.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, std::span(ids.data(), count))
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, addresses.data())
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace.address(context));
    const std::lock_guard lock(*plan_mutex);
    plan.execute(cudnn_handle(queue), queue.stream(), operands.finalize());
  }

  CudnnConv conv;
  Fusion fusion;
  Descriptor plan;
  Workspace workspace;
  /// Sessions share this state, and not every engine's plan may be launched by two threads at once.
  std::shared_ptr<std::mutex> plan_mutex = std::make_shared<std::mutex>();
};

}  // namespace

LibraryCall cudnn_conv(sdk::ResizeContext& context, const CudnnConv& conv, const Fusion& epilogue,
                       const LibraryChoice& choice) {
  const Device& device = context.device<Device>();
  const sdk::Tensor output = context.output(0);
  const bool needs_float32 = output.dtype() == TENON_FLOAT32 && !device.allows_tf32();
  const Current current(device.context());
  const Device::Queue queue(device);
  cudnnHandle_t handle = cudnn_handle(queue);
  const Fusion widest = epilogue.widest(context, Activation::relu);
  const std::optional<bool> for_exactness = needs_float32 ? std::optional(false) : std::nullopt;
  // Fusion is not worth losing the tensor cores for.
  const std::array<Attempt, 3> attempts = {
      {{&widest, !needs_float32}, {&epilogue, for_exactness}, {&epilogue, for_exactness, true}}};
  for (const Attempt& attempt : std::span(attempts).subspan(choice.fuses ? 0 : 1)) {
    const Fusion& fusion = *attempt.fusion;
    const std::optional<EnginePlan> engine =
        choose_plan(handle, ConvGraph(output, conv, fusion), choice.rank, attempt);
    if (!engine) continue;
    context.set_algorithm(sdk::text("cudnn", fusion.name()));
    return {.library = CudnnRun{conv, fusion, engine->plan, {context, engine->workspace_bytes}},
            .after = fusion.finish(context)};
  }
  sdk::fail(TENON_ERROR_UNSUPPORTED, "cuDNN has no engine for these shapes");
}

}  // namespace tenon::cuda
