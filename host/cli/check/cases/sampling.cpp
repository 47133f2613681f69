// Cases for the ops that sample an image: Resize, GridSample and the pools over regions.
#include "cli/check/cases/generators.hpp"

namespace tenon::cli {
namespace {

Shape sampled_image(Draft& draft, size_t spatial_rank) {
  Shape shape = {draft.extent(1, 2, 1), draft.size(1, 20, 32)};
  for (size_t i = 0; i < spatial_rank; ++i) {
    shape.push_back(spatial_rank == 3 ? draft.extent(2, 4, 8) : draft.extent(2, 13, 28));
  }
  return shape;
}

OnnxAttributes resize_attributes(Draft& draft, const std::string& mode) {
  if (mode == "nearest") {
    return {
        {"nearest_mode", draft.pick({"floor", "round_prefer_floor", "round_prefer_ceil", "ceil"})}};
  }
  return {{"antialias", draft.chance(0.2)},
          {"exclude_outside", draft.chance(0.2)},
          {"cubic_coeff_a", draft.pick({-0.75F, -0.5F})}};
}

/// Interpolated integers that lie halfway between two could go either way, so they are not asked.
void write_resize(Draft& draft, const std::string& op) {
  const std::string mode = draft.pick({"linear", "nearest", "nearest", "cubic"});
  const tenon_dtype dtype = draft.dtype(mode == "nearest" ? Domain::numbers : Domain::floats);
  Shape shape = sampled_image(draft, draft.pick<size_t>({2, 2, 2, 1, 3}));
  shape[0] = draft.or_empty(shape[0]);
  const std::string coordinates =
      draft.pick({"half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel",
                  "half_pixel_symmetric", "tf_crop_and_resize"});
  Integers axes;
  Integers sizes;
  std::vector<double> scales;
  for (int64_t axis = draft.chance(0.1) ? 1 : 2; axis < std::ssize(shape); ++axis) {
    axes.push_back(axis);
    sizes.push_back(shape.size() == 5 ? draft.size(1, 6, 12) : draft.size(1, 20, 56));
    scales.push_back(draft.pick({2.0, 2.0, 1.0, 0.5, 1.5, 0.75}));
  }
  std::vector<double> region(axes.size(), -0.125);
  region.resize(2 * axes.size(), 0.8125);
  const bool by_sizes = draft.chance(0.4);
  const Values operands = {
      draft.input(dtype, shape),
      coordinates == "tf_crop_and_resize" ? draft.list(TENON_FLOAT32, region) : Value(),
      by_sizes ? Value() : draft.list(TENON_FLOAT32, scales),
      by_sizes ? draft.integers(sizes) : Value()};
  OnnxAttributes attributes = resize_attributes(draft, mode);
  attributes.insert(attributes.end(), {{"mode", mode},
                                       {"axes", axes},
                                       {"coordinate_transformation_mode", coordinates},
                                       {"extrapolation_value", 3.0F}});
  draft.outputs = {draft.node(op, operands, attributes)};
  draft.is_exact = mode == "nearest";
}

/// Coordinates are odd multiples of 1/64: exact in every float type, and never halfway to a pixel.
void write_grid_sample(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const size_t rank = draft.pick<size_t>({2, 2, 3});
  const Shape shape = sampled_image(draft, rank);
  Shape grid = sampled_image(draft, rank);
  grid[0] = shape[0];
  grid.erase(grid.begin() + 1);
  grid.emplace_back(static_cast<int64_t>(rank));
  const auto coordinate = [&](size_t, size_t) {
    return static_cast<double>(2 * draft.number(-44, 43) + 1) / 64;
  };
  const Values operands = {draft.input(dtype, shape), draft.filled_input(dtype, grid, coordinate)};
  draft.outputs = {draft.node(op, operands,
                              {{"mode", draft.pick({"linear", "nearest", "cubic"})},
                               {"padding_mode", draft.pick({"zeros", "border", "reflection"})},
                               {"align_corners", draft.chance(0.5)}})};
}

void write_region_pool(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const Shape shape = sampled_image(draft, 2);
  const Extent count = draft.or_empty(draft.extent(1, 5, 32));
  const Integers bins = {draft.size(1, 4, 7), draft.size(1, 4, 7)};
  const auto image = [&](size_t set, size_t) {
    return draft.number(0, shape[0].sizes.at(set) - 1);
  };
  const auto corner = [&](size_t, size_t position) {
    return position % 4 < 2 ? draft.number(0, 4) : draft.number(5, 14);
  };
  Values operands = {draft.input(dtype, shape)};
  OnnxAttributes attributes = {{"spatial_scale", draft.pick({1.0F, 0.5F})}};
  if (op == "MaxRoiPool") {
    operands.push_back(draft.filled_input(dtype, {count, 5}, [&](size_t set, size_t position) {
      return position % 5 == 0 ? image(set, 0) : corner(set, position % 5 - 1);
    }));
    attributes.push_back({"pooled_shape", bins});
  } else {
    operands.push_back(draft.filled_input(dtype, {count, 4}, corner));
    operands.push_back(draft.filled_input(TENON_INT64, {count}, image));
    attributes.insert(attributes.end(), {{"output_height", bins[0]},
                                         {"output_width", bins[1]},
                                         {"mode", draft.pick({"avg", "max"})},
                                         {"sampling_ratio", draft.pick({2, 0, 1})}});
  }
  draft.outputs = {draft.node(op, operands, attributes)};
}

}  // namespace

void add_sampling_generators(Generators& all) {
  all.push_back({"Resize", "", write_resize});
  all.push_back({"GridSample", "", write_grid_sample});
  all.push_back({"RoiAlign", "", write_region_pool});
  all.push_back({"MaxRoiPool", "", write_region_pool});
}

}  // namespace tenon::cli
