// Packs Linear's quantised weight, in either orientation and of 2, 4 or 8 bits.
#include "cpu/weights/packed.hpp"

#include <tenon/sdk/narrow.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "common/isa.hpp"

namespace tenon::cpu::weights {
namespace {

static_assert(std::endian::native == std::endian::little);

/// The weight as the node has it.
struct Source {
  explicit Source(const sdk::Node& linear)
      : weight(linear.input(1)),
        quantisation(*weight.quantisation()),
        depth_axis(linear.attribute<int64_t>("transpose_b") != 0 ? 1 : 0),
        k(weight.dims()[depth_axis]),
        n(weight.dims()[1 - depth_axis]),
        bits(sdk::dtype_info(weight.dtype()).bits),
        is_blocked(quantisation.count != 1 && quantisation.block_size != 0),
        groups(is_blocked ? sdk::ceil_div(k, std::min(quantisation.block_size, k)) : 1) {}

  /// Where an element of a matrix of `length` by n lies, if it has the weight's orientation.
  size_t index(int64_t step, int64_t column, int64_t length) const {
    return static_cast<size_t>(depth_axis == 1 ? column * length + step : step * n + column);
  }

  size_t parameter(int64_t group, int64_t column) const {
    return quantisation.count == 1 ? 0 : index(group, column, groups);
  }

  /// The bit that, flipped, makes an integer unsigned.
  uint32_t sign() const { return static_cast<uint32_t>(-sdk::integer_range(weight.dtype()).least); }
  uint32_t middle() const { return 1U << (bits - 1); }

  sdk::Operand weight;
  const tenon_quantisation& quantisation;
  size_t depth_axis;
  int64_t k;
  int64_t n;
  size_t bits;
  bool is_blocked;
  int64_t groups;
};

/// Calls `body(column, first)` for each column, with the index of its first element in an array
/// that has `strip_size` for each strip.
template <class Body>
void for_columns(const sdk::Environment& environment, int64_t n, int64_t strip_size,
                 const Body& body) {
  const int64_t lanes = common::vector_lanes();
  const auto strips = static_cast<size_t>(sdk::ceil_div(n, lanes));
  environment.parallel_for(strips, 4, [&](size_t begin, size_t end) {
    const int64_t last = std::min(static_cast<int64_t>(end) * lanes, n);
    for (auto column = static_cast<int64_t>(begin) * lanes; column < last; ++column) {
      body(column, column / lanes * strip_size + column % lanes);
    }
  });
}

void pack_codes(const Source& source, const std::byte* elements, const Layout& layout,
                const sdk::Environment& environment, uint32_t* codes) {
  const int64_t lanes = common::vector_lanes();
  const int64_t in_word = layout.codes_in_word();
  const uint32_t each_code = layout.bits == 4 ? 0x11111111U : 0x01010101U;
  const uint32_t signs = source.sign() * each_code;
  const uint32_t lifts = ((1U << (layout.bits - 1)) - source.middle()) * each_code;
  const bool has_words =
      source.depth_axis == 1 && std::cmp_equal(source.bits, layout.bits) && source.k % in_word == 0;
  for_columns(environment, layout.n, layout.strip_codes, [&](int64_t column, int64_t place) {
    for (int64_t first = 0; first < layout.k; first += in_word, place += lanes) {
      uint32_t word = 0;
      if (has_words) {
        const size_t bit = source.index(first, column, source.k) * source.bits;
        std::memcpy(&word, elements + bit / 8, sizeof word);
      } else {
        for (int64_t i = 0; i < std::min(in_word, layout.k - first); ++i) {
          const size_t index = source.index(first + i, column, source.k);
          word |= sdk::load_code(elements, source.bits, index) << (i * layout.bits);
        }
      }
      codes[place] = (word ^ signs) + lifts;
    }
  });
}

/// Fills a table of [strip, group, lane] with `read(index among the node's parameters)`.
template <class Element, class Read>
void pack_parameters(const Source& source, const Layout& layout,
                     const sdk::Environment& environment, Element* table, const Read& read) {
  const int64_t lanes = common::vector_lanes();
  for_columns(environment, layout.n, layout.strip_scales, [&](int64_t column, int64_t place) {
    for (int64_t group = 0; group < source.groups; ++group) {
      table[place + group * lanes] = static_cast<Element>(read(source.parameter(group, column)));
    }
  });
}

}  // namespace

std::string Layout::refusal(const sdk::Node& linear) {
  const sdk::Operand weight = linear.input(1);
  if (!weight.is_constant() || weight.quantisation() == nullptr) {
    return "the weight is no quantised constant";
  }
  if (sdk::product(weight.dims()) == 0) return "the weight is empty";
  const Source source(linear);
  if (source.bits > 8) return "the weight has more than 8 bits";
  const bool is_along_depth = std::cmp_equal(source.quantisation.axis, source.depth_axis);
  if (source.quantisation.count != 1 && is_along_depth != source.is_blocked) {
    return "the weight's scales are neither for columns nor for blocks down a column";
  }
  if (source.groups != 1 && source.quantisation.block_size % turn_depth != 0) {
    return sdk::text("the block size is no multiple of ", turn_depth);
  }
  return {};
}

Layout::Layout(const sdk::Node& linear) {
  const Source source(linear);
  const int64_t lanes = common::vector_lanes();
  const int64_t block = source.groups == 1 ? 0 : source.quantisation.block_size;
  k = source.k;
  n = source.n;
  bits = source.bits == 8 ? 8 : 4;
  chunk = block % (2 * turn_depth) == 0 ? 2 * turn_depth : turn_depth;
  chunks = sdk::ceil_div(k, chunk);
  chunks_in_group = block == 0 ? chunks : block / chunk;
  strips = sdk::round_up(sdk::ceil_div(n, lanes), tile_strips);
  strip_codes = chunks * words_in_chunk() * lanes;
  strip_scales = source.groups * lanes;
}

PackedMatrix::PackedMatrix(const sdk::Node& linear, const sdk::Environment& environment)
    : layout_(linear) {
  const Source source(linear);
  const sdk::NodeStore store(linear, environment);
  const tenon_quantisation& quantisation = source.quantisation;
  const int64_t table_size = layout_.strips * layout_.strip_scales;
  scales_ = {store, "scales", table_size, [&](float* table) {
               pack_parameters(source, layout_, environment, table,
                               [&](size_t i) { return quantisation.scales[i]; });
             }};
  codes_ = {store, "codes", layout_.strips * layout_.strip_codes, [&](uint32_t* codes) {
              pack_codes(source, linear.constant_bytes(1).data(), layout_, environment, codes);
            }};

  const auto shift = static_cast<int32_t>(source.sign() - source.middle());
  const auto from_middle = [&](size_t i) {
    return shift + (quantisation.zero_points == nullptr ? 0 : quantisation.zero_points[i]);
  };
  size_t centred = 0;
  while (centred < quantisation.count && from_middle(centred) == 0) ++centred;
  if (centred == quantisation.count) return;
  zero_points_ = {store, "zero points", table_size, [&](int8_t* table) {
                    pack_parameters(source, layout_, environment, table, from_middle);
                  }};
}

}  // namespace tenon::cpu::weights
