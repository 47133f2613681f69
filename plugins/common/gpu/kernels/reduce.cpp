// Reduce and ArgReduce, for every dtype.
#include "common/gpu/frame/epilogue.hpp"
#include "common/gpu/kernels/kernels.hpp"
#include "common/gpu/kernels/teams.hpp"

namespace tenon::gpu {
namespace {

class Reduce : public TeamWork {
 public:
  static constexpr bool takes_epilogue = true;

  static void consider(const sdk::Node& node, sdk::Offer& offer, const Device& /*device*/) {
    const auto kind = node.attribute<std::string>("kind");
    if (!sdk::is_float(node.output(0).dtype()) && (kind == "l2" || kind == "log_sum_exp")) {
      offer.decline(kind, " needs floats");
    }
  }

  Reduce(const sdk::Node& node, const sdk::Environment& environment)
      : TeamWork(node, environment),
        kind_(node.attribute<std::string>("kind")),
        noop_with_empty_axes_(node.attribute<bool>("noop_with_empty_axes")),
        epilogue_(node) {}

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor input = context.input(0);
    const sdk::PerAxis is_reduced = reduced_axes(context);
    const sdk::PerAxis strides = input.strides();
    std::vector<WalkAxis> kept;
    std::vector<WalkAxis> reduced;
    for (size_t axis = 0; axis < input.rank() && input.count() > 0; ++axis) {
      (is_reduced[axis] != 0 ? reduced : kept).push_back({input.dims()[axis], strides[axis]});
    }
    reduced = moving_axes(reduced);
    const int64_t inner = reduced.empty() ? 1 : reduced.back().stride;
    if (reduced.size() == 1) reduced.clear();

    const Splice splice = epilogue_.splice(context);
    const Teams teams = teams_for(context);
    Source source = teams.source(input.dtype());
    source.define("KIND_" + kind_, 1).append(splice.code()).file("kernels/reduce.cl");
    Launch launch(context, source, "reduce");
    launch.input(0).output(0).walk(moving_axes(kept)).walk(reduced);
    const int64_t lines = context.output(0).count();
    teams.form(launch, lines, input.count() / lines, inner);
    splice.add_arguments(launch);
    return launch;
  }

 private:
  sdk::PerAxis reduced_axes(const sdk::ResizeContext& context) const {
    const sdk::Dims axes = context.has_input(1) ? context.input<int64_t>(1) : sdk::Dims();
    const auto rank = static_cast<int64_t>(context.input(0).rank());
    sdk::PerAxis is_reduced{};
    if (axes.empty() && !noop_with_empty_axes_) is_reduced.fill(1);
    for (const int64_t axis : axes) is_reduced[static_cast<size_t>((axis + rank) % rank)] = 1;
    return is_reduced;
  }

  std::string kind_;
  bool noop_with_empty_axes_;
  Epilogue epilogue_;
};

class ArgReduce : public TeamWork {
 public:
  ArgReduce(const sdk::Node& node, const sdk::Environment& environment)
      : TeamWork(node, environment),
        axis_(node.attribute<int64_t>("axis")),
        is_max_(node.attribute<std::string>("kind") == "max"),
        prefers_last_(node.attribute<bool>("select_last_index")) {}

  Launches resize(sdk::ResizeContext& context) const {
    const Teams teams = teams_for(context);
    Source source = teams.source(context.input(0).dtype());
    source.define("BEATS", is_max_ ? "IS_HIGHER" : "IS_LOWER").file("kernels/arg_reduce.cl");
    Launch launch(context, source, "arg_reduce");
    teams.form(launch.input(0).output(0).integer(prefers_last_), {context.input(0).dims(), axis_});
    return launch;
  }

 private:
  int64_t axis_;
  bool is_max_;
  bool prefers_last_;
};

}  // namespace

void add_reductions(const Registry& registry) {
  registry.add<Reduce>("Reduce");
  registry.add<ArgReduce>("ArgReduce", TENON_INT64);
}

}  // namespace tenon::gpu
