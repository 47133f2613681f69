// Computes a step on the spot, into tensors of its own.
#include "core/runtime/plan/shape_arithmetic.hpp"

#include <boost/container/small_vector.hpp>

#include <algorithm>

#include "core/graph/memory.hpp"
#include "core/ops/op.hpp"
#include "core/raster/algebra.hpp"
#include "core/runtime/plan/raster_view.hpp"

namespace tenon::core {
namespace {

/// A kernel's inputs and then its outputs.
class Call {
 public:
  void add(const TensorPtr& tensor) {
    tensors_.push_back(tensor ? tensor->view() : tenon_tensor{});
  }

  void run(const Kernel& kernel, size_t input_count, const tenon_raster* raster) const {
    boost::container::small_vector<const tenon_tensor*, 8> pointers;
    for (const tenon_tensor& tensor : tensors_) {
      pointers.push_back(tensor.struct_size != 0 ? &tensor : nullptr);
    }
    tenon_resize_context resize{.input_count = input_count,
                                .inputs = pointers.data(),
                                .output_count = pointers.size() - input_count,
                                .outputs = pointers.data() + input_count,
                                .raster = raster};
    const Kernel::State state = kernel.resize(resize);
    const Memory scratch = resize.scratch_size == 0 ? Memory() : Memory(resize.scratch_size);
    tenon_run_context run{.input_count = input_count,
                          .inputs = resize.inputs,
                          .output_count = resize.output_count,
                          .outputs = resize.outputs,
                          .scratch = scratch.data()};
    kernel.run(state, run);
  }

 private:
  boost::container::small_vector<tenon_tensor, 8> tensors_;
};

Call call_with_inputs(const RuleContext& context) {
  Call call;
  for (size_t i = 0; i < context.input_count(); ++i) {
    call.add(context.has_input(i) ? context.input(i).constant : nullptr);
  }
  return call;
}

void copy_regions(const Step& step, RuleContext& context, size_t output, const TensorPtr& target) {
  Regions regions = step.node.op->regions(context, output);
  canonicalise(regions);
  const RasterView raster(regions, TENON_RASTER_GENERAL, true);
  Call call = call_with_inputs(context);
  call.add(target);
  call.run(*step.kernel, context.input_count(), raster.get());
}

}  // namespace

std::vector<TensorPtr> compute_now(const Step& step, RuleContext& context) {
  if (step.kind == Step::Kind::shape) {
    const Facts& result = context.output(0);
    const Dims elements = to_dims(step.node.op->elements(context).value_or(Shape()));
    return {Tensor::of_integers(result.dtype, to_dims(result.shape), elements)};
  }
  std::vector<TensorPtr> outputs(context.output_count());
  bool has_work = false;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!context.has_output(i)) continue;
    outputs[i] = Tensor::allocate(context.output(i).dtype, to_dims(context.output(i).shape));
    if (outputs[i]->count() == 0) continue;
    has_work = true;
    if (step.kind == Step::Kind::raster) copy_regions(step, context, i, outputs[i]);
  }
  if (step.kind == Step::Kind::kernel && has_work) {
    Call call = call_with_inputs(context);
    for (const TensorPtr& output : outputs) call.add(output);
    call.run(*step.kernel, context.input_count(), nullptr);
  }
  return outputs;
}

}  // namespace tenon::core
