// A convolution as a matrix product over a strip of output pixels.
//
// Unless it is pointwise, the strip's input is first staged: for each column of taps, the pixels
// that it reads are copied side by side, padding included. A row of taps then reads the same copy
// some whole output rows further on, so strides, dilations and edges never reach a tile.
#pragma once

#include <vector>

#include "bolt/geometry.hpp"
#include "bolt/layers/convolution.hpp"
#include "bolt/layers/packing.hpp"
#include "bolt/simd/product.hpp"

namespace tenon::bolt {

/// Groups are merged into *sections* that start on block boundaries. Within a section, the weights
/// between different groups are zero.
struct DirectShape {
  DirectShape(const Channels& all, int64_t rows, int64_t columns, bool plain_input);
  explicit DirectShape(const Convolution& convolution)
      : DirectShape(convolution.channels(), convolution.kernel_rows(), convolution.kernel_columns(),
                    convolution.reads_plain_input()) {}

  /// The steps in the sum for one output.
  int64_t depth() const;
  /// The steps that one tap has for an input block.
  int64_t block_depth(int64_t block) const;
  /// The input blocks of a section, or its plain channels.
  int64_t input_planes() const { return plain ? section.inputs : block_count(section.inputs); }
  Panels panels() const { return {block_count(section.outputs)}; }

  int64_t sections = 1;
  Channels section;
  int64_t kernel_rows;
  int64_t kernel_columns;
  bool plain;
};

PanelWeights pack_direct(const sdk::NodeStore& store, const DirectShape& shape,
                         const FilterView& filter, const std::string& layout = "direct");

/// Stages strips of up to `capacity` output pixels, and says how a Product reads them.
class Staging {
 public:
  Staging() = default;
  /// A `scaled` strip is copied even if the convolution is pointwise.
  Staging(const DirectShape& shape, const Geometry& geometry, int64_t capacity,
          bool scaled = false);

  /// Roughly, the bytes that each pixel of a long strip keeps in cache.
  static int64_t pixel_bytes(const DirectShape& shape, const Geometry& geometry);
  /// The time to read and stage the input of so many pixels.
  static double nanoseconds(const DirectShape& shape, const Geometry& geometry, int64_t pixels);

  int64_t scratch_floats() const { return scratch_floats_; }
  /// The floats between one section's input and the next.
  int64_t section_floats() const {
    return input_planes_ * geometry_.input_pixels() * pixel_floats_;
  }
  /// The floats by which Product::input moves for each pixel.
  int64_t pixel_floats() const { return pixel_floats_; }

  /// The part of a Product that concerns its input. `input` is one section's; `scale` has a factor
  /// for each of its channels, or is null.
  Product stage(const float* input, Range pixels, float* scratch,
                const float* scale = nullptr) const;

 private:
  /// Rows of taps that read one copy: the first, and how many output rows further the last reads.
  struct Sheet {
    int64_t first_tap;
    int64_t extra_rows;
  };

  struct TapRow {
    int64_t sheet;
    int64_t shift;
  };

  std::vector<TapRow> assign_sheets(int64_t capacity);
  int64_t copy_offset(int64_t sheet, int64_t plane, int64_t column) const;

  Geometry geometry_;
  bool plain_ = false;
  bool copies_ = false;
  int64_t input_planes_ = 0;
  int64_t pixel_floats_ = 0;
  std::vector<Sheet> sheets_;
  /// For each column of taps, the output columns at which it reads no padding.
  std::vector<Range> inside_columns_;
  int64_t copy_floats_ = 0;
  int64_t scratch_floats_ = 0;
  std::vector<Segment> segments_;
};

}  // namespace tenon::bolt
