// Gather, GatherElements, GatherND, ScatterElements and ScatterND. Every index is checked.
#include <algorithm>
#include <utility>

#include "common/gpu/frame/variants.hpp"
#include "common/gpu/kernels/arithmetic.hpp"
#include "common/gpu/kernels/copy.hpp"
#include "common/gpu/kernels/kernels.hpp"

namespace tenon::gpu {
namespace {

/// The slices of input 0 that input 1 picks, as indexing.cl describes them.
struct Picks {
  /// Appends indexing.cl, and then a kernel's own file.
  Launch make_launch(const sdk::ResizeContext& context, Source source, const char* kernel) const {
    source.dtype("I", context.input(1).dtype()).file("kernels/indexing.cl");
    return {context, source.file(sdk::text("kernels/", kernel, ".cl")), kernel};
  }

  /// Passes the kernel's last parameters: `slice`, `items` and PICK_PARAMETERS.
  void finish(Launch& launch, int64_t slice_items, int64_t slices) const {
    launch.indices({slice_items, slices * slice_items});
    launch.input(1).walk(moving_axes(base)).walk(indexed).index(tuple_count).fault();
    launch.over(slices * slice_items, group_size);
  }

  int64_t count = 0;
  int64_t slice = 1;  ///< in elements
  int64_t tuple_count = 0;
  std::vector<WalkAxis> base;
  std::vector<WalkAxis> indexed;
  int64_t group_size = 0;
};

Picks axis_picks(const sdk::Tensor& data, const sdk::Tensor& indices, int64_t axis) {
  const sdk::AroundAxis shape(data.dims(), axis);
  return {.count = shape.outer * indices.count(),
          .slice = shape.inner,
          .tuple_count = indices.count(),
          .base = {{shape.outer, shape.size}, {indices.count(), 0}},
          .indexed = {{shape.size, 1}}};
}

Picks element_picks(const sdk::Tensor& data, const sdk::Tensor& indices, int64_t axis) {
  const size_t along = static_cast<size_t>(axis) + (axis < 0 ? data.rank() : 0);
  sdk::PerAxis strides = data.strides();
  Picks picks{.count = indices.count(),
              .tuple_count = indices.count(),
              .indexed = {{data.dim(axis), std::exchange(strides[along], 0)}}};
  for (size_t i = 0; i < data.rank(); ++i) picks.base.push_back({indices.dims()[i], strides[i]});
  return picks;
}

Picks tuple_picks(const sdk::Tensor& data, const sdk::Tensor& indices, int64_t batch_rank) {
  const auto batch_axes = static_cast<size_t>(batch_rank);
  const sdk::Dims tuples = indices.dims().first(indices.rank() - 1);
  const sdk::Dims indexed = data.dims().subspan(batch_axes, static_cast<size_t>(indices.dim(-1)));
  Picks picks{.count = sdk::product(tuples),
              .slice = sdk::product(data.dims().subspan(batch_axes + indexed.size())),
              .tuple_count = sdk::product(tuples),
              .base = {{sdk::product(tuples.first(batch_axes)), sdk::product(indexed)},
                       {sdk::product(tuples.subspan(batch_axes)), 0}}};
  const sdk::PerAxis strides = sdk::dense_strides(indexed);
  for (size_t i = 0; i < indexed.size(); ++i) picks.indexed.push_back({indexed[i], strides[i]});
  return picks;
}

/// What the five ops share: the way from their operands to their picks.
class Picker : public Tunable<1> {
 public:
  Picker(const sdk::Node& node, const sdk::Environment& environment)
      : Tunable(node, environment),
        has_tuples_(node.op().ends_with("ND")),
        rule_(has_tuples_             ? tuple_picks
              : node.op() == "Gather" ? axis_picks
                                      : element_picks),
        axis_(node.attribute<int64_t>(has_tuples_ ? "batch_dims" : "axis", 0)) {}

 protected:
  Picks picks_of(sdk::ResizeContext& context) const {
    Picks picks = rule_(context.input(0), context.input(1), axis_);
    picks.group_size = share(context).items;
    return picks;
  }

  bool has_tuples_;
  Picks (*rule_)(const sdk::Tensor&, const sdk::Tensor&, int64_t);
  int64_t axis_;
};

class Gather : public Picker {
 public:
  using Picker::Picker;

  static constexpr bool only_moves_bytes = true;

  /// Most of the data is not read.
  static void consider(const sdk::Node& node, sdk::Offer& offer, const Device& device) {
    offer.set_cost(device.cost(0, 2 * hint_bytes(node.output(0))));
  }

  Launches resize(sdk::ResizeContext& context) const {
    const Picks picks = picks_of(context);
    const tenon_dtype dtype = context.output(0).dtype();
    const int64_t width = elements_per_word(dtype, picks.slice);
    Launch launch = picks.make_launch(context, word_source(dtype, width), "gather");
    picks.finish(launch.input(0).output(0), picks.slice / width, picks.count);
    return launch;
  }
};

class Scatter : public Picker {
 public:
  /// Updates that may meet are applied one after another, each a few trips to memory.
  static void consider(const sdk::Node& node, sdk::Offer& offer, const Device& device) {
    constexpr double update_nanoseconds = 500;
    const sdk::Dims indices = node.input(1).hint();
    double in_turn = 0;
    if (node.attribute<std::string>("reduction") != "none" && !indices.empty()) {
      in_turn = static_cast<double>(node.op() == "ScatterND"
                                        ? sdk::product(indices.first(indices.size() - 1))
                                        : *std::max_element(indices.begin(), indices.end()));
    }
    offer.set_cost(3 * device.cost(0, 0) + device.cost(0, hint_bytes(node)) +
                   in_turn * update_nanoseconds);
  }

  Scatter(const sdk::Node& node, const sdk::Environment& environment)
      : Picker(node, environment),
        reduction_(node.choice<size_t>("reduction", {"none", "add", "mul", "max", "min"})) {}

  Launches resize(sdk::ResizeContext& context) const {
    const Picks picks = picks_of(context);
    Launches launches;
    add_whole_copy(launches, context, 0, picks.group_size);
    if (picks.count == 0) return launches;
    if (reduction_ == 0) {
      add_replacement(launches, context, picks);
    } else {
      launches.add(make_reduction(context, picks));
    }
    return launches;
  }

 private:
  static void add_replacement(Launches& launches, sdk::ResizeContext& context, const Picks& picks) {
    const sdk::Tensor output = context.output(0);
    const int64_t width = elements_per_word(output.dtype(), picks.slice);
    // A claim is an update's number in 32 bits.
    narrow(picks.count);
    const size_t claims = context.reserve_scratch(
        static_cast<size_t>(output.count() / picks.slice) * sizeof(int32_t));
    for (const int64_t pass : {0, 1, 2}) {
      Launch& launch =
          launches.add(picks.make_launch(context, word_source(output.dtype(), width), "scatter"));
      launch.input(2).output(0).scratch(claims).integer(pass);
      picks.finish(launch, pass == 2 ? picks.slice / width : 1, picks.count);
    }
  }

  Launch make_reduction(const sdk::ResizeContext& context, const Picks& picks) const {
    constexpr std::array<std::string_view, 5> macros = {"", "ADD", "MULTIPLY", "HIGHER", "LOWER"};
    const sdk::AroundAxis lines = has_tuples_ ? sdk::AroundAxis({&picks.count, 1}, 0)
                                              : sdk::AroundAxis(context.input(1).dims(), axis_);
    Source source = arithmetic_source(context.output(0).dtype());
    source.define("COMBINE", macros[reduction_]);
    Launch launch = picks.make_launch(context, source, "scatter_reduce");
    launch.input(2).output(0).indices({lines.size, lines.inner});
    picks.finish(launch, picks.slice, lines.outer * lines.inner);
    return launch;
  }

  size_t reduction_;
};

}  // namespace

void add_indexing(const Registry& registry) {
  for (const char* op : {"Gather", "GatherElements", "GatherND"}) registry.add<Gather>(op);
  for (const char* op : {"ScatterElements", "ScatterND"}) registry.add<Scatter>(op);
}

}  // namespace tenon::gpu
