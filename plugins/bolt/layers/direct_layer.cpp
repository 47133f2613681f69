// The order of a direct convolution's sum, in its weights and in its staged input.
//
// Blocked input is summed by [block][tap row][tap column][lane], plain input by
// [tap row][channel][tap column].
#include "bolt/layers/direct_layer.hpp"

#include "bolt/planning/estimate.hpp"
#include "bolt/simd/runs.hpp"

namespace tenon::bolt {
namespace {

int64_t step_of(const DirectShape& shape, int64_t channel, int64_t row, int64_t column) {
  if (shape.plain) return (row * shape.section.inputs + channel) * shape.kernel_columns + column;
  const int64_t block = channel / lanes();
  const int64_t tap = row * shape.kernel_columns + column;
  return block * lanes() * shape.kernel_rows * shape.kernel_columns +
         tap * shape.block_depth(block) + channel % lanes();
}

/// The copies that a long strip makes of each input plane.
int64_t copies_per_plane(const Geometry& geometry) {
  return geometry.columns.kernel * std::min(geometry.rows.kernel, geometry.rows.stride);
}

void fill_direct(const DirectShape& shape, const FilterView& filter,
                 const PanelWeights::Columns& columns) {
  const int64_t group_inputs = shape.section.inputs / shape.section.groups;
  const int64_t group_outputs = shape.section.outputs / shape.section.groups;
  struct Move {
    int64_t step;
    int64_t source;
  };
  std::vector<Move> moves;
  for (int64_t group = 0; group < shape.section.groups; ++group) {
    moves.clear();
    for (int64_t input = 0; input < group_inputs; ++input) {
      for (int64_t row = 0; row < shape.kernel_rows; ++row) {
        for (int64_t column = 0; column < shape.kernel_columns; ++column) {
          moves.push_back({step_of(shape, group * group_inputs + input, row, column),
                           filter.offset(0, 0, input, row, column)});
        }
      }
    }
    for (int64_t section = 0; section < shape.sections; ++section) {
      for (int64_t output = 0; output < group_outputs; ++output) {
        const PanelWeights::Column to = columns(section, group * group_outputs + output);
        const int64_t first =
            filter.offset(section * shape.section.groups + group, output, 0, 0, 0);
        for (const Move& move : moves) to[move.step] = filter.data[first + move.source];
      }
    }
  }
}

}  // namespace

DirectShape::DirectShape(const Channels& all, int64_t rows, int64_t columns, bool plain_input)
    : section(all), kernel_rows(rows), kernel_columns(columns), plain(plain_input) {
  for (int64_t merged = 1; merged < all.groups; ++merged) {
    const Channels part{all.inputs / all.groups * merged, all.outputs / all.groups * merged,
                        merged};
    if (all.groups % merged == 0 && part.inputs % lanes() == 0 && part.outputs % lanes() == 0) {
      section = part;
      sections = all.groups / merged;
      return;
    }
  }
}

int64_t DirectShape::depth() const {
  const int64_t granule = plain ? 1 : depth_granule(lanes());
  return sdk::round_up(section.inputs, granule) * kernel_rows * kernel_columns;
}

int64_t DirectShape::block_depth(int64_t block) const {
  return std::min(lanes(), sdk::round_up(section.inputs, depth_granule(lanes())) - block * lanes());
}

PanelWeights pack_direct(const sdk::NodeStore& store, const DirectShape& shape,
                         const FilterView& filter, const std::string& layout) {
  const auto pack = [&](const auto& columns) { fill_direct(shape, filter, columns); };
  return {store, layout, shape.sections, shape.panels(), shape.depth(), pack};
}

Staging::Staging(const DirectShape& shape, const Geometry& geometry, int64_t capacity, bool scaled)
    : geometry_(geometry),
      plain_(shape.plain),
      copies_(scaled || !geometry.is_pointwise()),
      input_planes_(shape.input_planes()),
      pixel_floats_(plain_ ? 1 : lanes()),
      copy_floats_(geometry.input_pixels() * pixel_floats_) {
  const std::vector<TapRow> tap_rows = assign_sheets(capacity);
  const sdk::WindowAxis& columns = geometry.columns;
  for (int64_t tap = 0; tap < columns.kernel; ++tap) {
    const int64_t pad = columns.pad_begin - tap * columns.dilation;
    inside_columns_.push_back(
        {sdk::ceil_div(pad, columns.stride), sdk::ceil_div(columns.input + pad, columns.stride)});
  }
  const int64_t row_floats = columns.output * pixel_floats_;
  if (copies_) {
    int64_t extra_rows = 0;
    for (const Sheet& sheet : sheets_) extra_rows = std::max(extra_rows, sheet.extra_rows);
    // An odd number of cache lines spreads the copies over the cache's sets.
    copy_floats_ = sdk::round_up(capacity * pixel_floats_ + extra_rows * row_floats, 16) | 16;
    scratch_floats_ = std::ssize(sheets_) * input_planes_ * shape.kernel_columns * copy_floats_;
  }
  for (int64_t block = 0; block < (plain_ ? 1 : input_planes_); ++block) {
    for (const TapRow& row : tap_rows) {
      for (int64_t column = 0; column < (plain_ ? 1 : shape.kernel_columns); ++column) {
        segments_.push_back(
            {copy_offset(row.sheet, block, column) + row.shift * row_floats,
             plain_ ? input_planes_ * shape.kernel_columns : shape.block_depth(block)});
      }
    }
  }
}

std::vector<Staging::TapRow> Staging::assign_sheets(int64_t capacity) {
  const sdk::WindowAxis& rows = geometry_.rows;
  std::vector<TapRow> tap_rows;
  for (int64_t tap = 0; tap < rows.kernel; ++tap) {
    const auto distance = [&](const Sheet& sheet) {
      return (tap - sheet.first_tap) * rows.dilation;
    };
    // A tap joins a sheet only if that adds less to it than a copy of its own would take.
    auto sheet = std::find_if(sheets_.begin(), sheets_.end(), [&](const Sheet& other) {
      const int64_t added_rows = distance(other) / rows.stride - other.extra_rows;
      return distance(other) % rows.stride == 0 &&
             added_rows * geometry_.columns.output <= capacity;
    });
    if (sheet == sheets_.end()) sheet = sheets_.insert(sheet, {tap, 0});
    sheet->extra_rows = distance(*sheet) / rows.stride;
    tap_rows.push_back({sheet - sheets_.begin(), sheet->extra_rows});
  }
  return tap_rows;
}

int64_t Staging::copy_offset(int64_t sheet, int64_t plane, int64_t column) const {
  return ((sheet * input_planes_ + plane) * geometry_.columns.kernel + column) * copy_floats_;
}

int64_t Staging::pixel_bytes(const DirectShape& shape, const Geometry& geometry) {
  const int64_t bytes = shape.plain ? int64_t{sizeof(float)} : vector_bytes(1);
  return std::max<int64_t>(copies_per_plane(geometry), 1) * shape.input_planes() * bytes;
}

double Staging::nanoseconds(const DirectShape& shape, const Geometry& geometry, int64_t pixels) {
  const int64_t pixels_per_vector = shape.plain ? lanes() : 1;
  const int64_t planes = shape.input_planes();
  const double access = access_nanoseconds(planes * geometry.input_pixels() / pixels_per_vector);
  if (geometry.is_pointwise()) return static_cast<double>(planes * pixels) * access;

  const int64_t halo = (geometry.rows.span() - 1) / geometry.rows.stride * geometry.columns.output;
  const int64_t copied =
      std::min((pixels + halo) * copies_per_plane(geometry), pixels * geometry.taps()) * planes;
  const int64_t runs = copied / std::max<int64_t>(geometry.columns.output, 1);
  const int64_t vectors = copied / (geometry.columns.stride <= 2 ? pixels_per_vector : 1);
  return vector_nanoseconds(5 * vectors + 24 * runs) + static_cast<double>(vectors) * access / 2;
}

Product Staging::stage(const float* input, Range pixels, float* scratch, const float* scale) const {
  const Product product{.input = copies_ ? scratch : input + pixels.begin * pixel_floats_,
                        .plane_stride = plain_ ? copy_floats_ : 0,
                        .segments = segments_,
                        .pixels = pixels.size()};
  if (!copies_ || pixels.size() == 0) return product;
  const sdk::WindowAxis& rows = geometry_.rows;
  const sdk::WindowAxis& columns = geometry_.columns;
  TapView view{.plain = plain_,
               .rows = rows,
               .columns = columns,
               .row = pixels.begin / columns.output,
               .column = pixels.begin % columns.output};
  for (int64_t plane = 0; plane < input_planes_; ++plane) {
    view.input = input + plane * geometry_.input_pixels() * pixel_floats_;
    view.scale = scale == nullptr ? nullptr : scale + plane * pixel_floats_;
    for (int64_t index = 0; const Sheet& sheet : sheets_) {
      view.rows.pad_begin = rows.pad_begin - sheet.first_tap * rows.dilation;
      view.pixels = pixels.size() + sheet.extra_rows * columns.output;
      for (int64_t column = 0; column < columns.kernel; ++column) {
        view.columns.pad_begin = columns.pad_begin - column * columns.dilation;
        view.inside = inside_columns_[static_cast<size_t>(column)];
        gather_tap(view, scratch + copy_offset(index, plane, column));
      }
      ++index;
    }
  }
  return product;
}

}  // namespace tenon::bolt
