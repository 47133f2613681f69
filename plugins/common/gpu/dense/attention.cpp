// ScaledAttention as one launch, or two where few queries meet many keys.
#include <tenon/sdk/broadcast.hpp>

#include <algorithm>

#include "common/gpu/dense/kernels.hpp"
#include "common/gpu/dense/product.hpp"
#include "common/gpu/frame/variants.hpp"

namespace tenon::gpu {
namespace {

constexpr size_t mask_input = 3;

/// What one work-group takes at a time; attention.cl explains the parts.
struct ScoreTile {
  int64_t rows;
  int64_t item_rows;
  int64_t keys;
  int64_t lanes = 0;

  int64_t items() const { return rows / item_rows * lanes; }
  std::string name() const { return sdk::text(rows, "x", keys, "/", item_rows); }
};

/// The tiles that fit the device at the node's head sizes, from large to small.
std::vector<ScoreTile> score_tiles(const sdk::Node& node, const Limits& limits) {
  const int64_t size = node.input(0).dims()[3];
  const int64_t value_size = node.input(2).dims()[3];
  const auto pitch = [](int64_t elements) { return (sdk::ceil_div(elements, 4) | 1) * 4; };
  std::vector<ScoreTile> tiles = {{64, 4, 64}, {32, 4, 64}, {32, 4, 32}, {32, 2, 64}, {16, 2, 64},
                                  {16, 1, 64}, {8, 1, 64},  {8, 1, 32},  {4, 1, 16}};
  for (ScoreTile& tile : tiles) tile.lanes = value_size <= 32 ? 8 : 16;
  std::erase_if(tiles, [&](const ScoreTile& tile) {
    const int64_t floats = tile.rows * (pitch(size) + tile.keys + 2 * tile.lanes) +
                           tile.keys * pitch(std::max(size, value_size));
    return floats * 4 > limits.local_bytes || tile.items() > limits.group_size;
  });
  return tiles;
}

/// The work-groups that cover the queries.
int64_t band_count(sdk::Dims queries, const ScoreTile& tile) {
  return queries[0] * queries[1] * sdk::ceil_div(queries[2], tile.rows);
}

class Attention : public Launcher {
 public:
  static void consider(const sdk::Node& node, sdk::Offer& offer, const Device& device) {
    const auto has_size = [&](size_t input) {
      return node.input(input).rank() == 4 && node.input(input).dims()[3] > 0;
    };
    if (!has_size(0) || !has_size(2)) return offer.decline("takes heads whose size is known");
    if (score_tiles(node, device.limits()).empty()) {
      return offer.decline("its heads are too large for local memory");
    }
    for (size_t i = 0; i < node.input_count(); ++i) offer.allow_strides(i);
    const sdk::Dims q = node.input(0).hint();
    const sdk::Dims v = node.input(2).hint();
    const auto rows = static_cast<double>(sdk::product(q.first(3)));
    // It reaches about half the rate of a plain product.
    const double flops = 4 * rows * static_cast<double>(v[2] * (q[3] + v[3]));
    offer.set_cost(device.cost(flops, hint_bytes(node)));
  }

  static std::vector<std::string> candidates(const sdk::Node& node,
                                             const sdk::Environment& environment,
                                             tenon_tune_effort effort) {
    if (effort != TENON_TUNE_EXHAUSTIVE) return {};
    return names_of(score_tiles(node, environment.device<Device>().limits()));
  }

  Attention(const sdk::Node& node, const sdk::Environment& environment)
      : scale_(node.attribute<float>("scale")),
        softcap_(node.attribute<float>("softcap")),
        is_causal_(node.attribute<bool>("causal")),
        window_(node.attribute<int64_t>("window")),
        tiles_(score_tiles(node, environment.device<Device>().limits())) {
    if (const auto chosen = named_variant(tiles_, node, environment)) tiles_ = {*chosen};
  }

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::Dims queries = context.input(0).dims();
    const sdk::Tensor output = context.output(0);
    const int64_t units = context.device<Device>().limits().compute_units;
    const ScoreTile tile = likely_tile(queries, units);
    const int64_t bands = band_count(queries, tile);
    const int64_t keys = std::max<int64_t>(context.input(1).dim(2), 1);
    const int64_t wanted = std::clamp<int64_t>(keys < least_to_split ? 1 : units / bands, 1,
                                               sdk::ceil_div(keys, 2 * tile.keys));
    const int64_t share = sdk::round_up(sdk::ceil_div(keys, wanted), tile.keys);
    const int64_t splits = sdk::ceil_div(keys, share);
    const int64_t lines = output.count() / output.dim(3);
    const size_t shares =
        reserve_floats(context, splits == 1 ? 0 : lines * splits * (output.dim(3) + 2));

    Launches launches;
    Launch& launch = launches.add({context, source(context, tile, splits > 1), "attention"});
    launch.input(0).input(1).input(2).input(mask_input);
    (splits == 1 ? launch.output(0) : launch.scratch(shares))
        .structure(problem(context, splits, share));
    launch.value(scale_).value(softcap_).in_groups({bands * splits}, {tile.items()});
    context.set_algorithm(splits == 1 ? tile.name() : sdk::text(tile.name(), "+split", splits));
    if (splits == 1) return launches;

    const Source joining = Source().dtype("T", output.dtype()).file("dense/join_keys.cl");
    Launch& join = launches.add({context, joining, "join_keys"});
    join.scratch(shares).output(0).integers({splits, output.dim(3), output.count()});
    join.over(output.count());
    return launches;
  }

 private:
  /// Fewer keys take less time than the second launch.
  static constexpr int64_t least_to_split = 384;

  /// The largest that has queries for most of its rows and nearly fills the device, or else a small
  /// one.
  ScoreTile likely_tile(sdk::Dims queries, int64_t units) const {
    for (const ScoreTile& tile : tiles_) {
      const bool is_busy = tile.rows < 2 * queries[2] && 3 * band_count(queries, tile) >= 2 * units;
      if (is_busy || tile.rows <= 8) return tile;
    }
    return tiles_.back();
  }

  Source source(const sdk::ResizeContext& context, const ScoreTile& tile, bool is_split) const {
    const tenon_dtype dtype = context.output(0).dtype();
    const bool has_mask = context.has_input(mask_input);
    const tenon_dtype mask_dtype = has_mask ? context.input(mask_input).dtype() : TENON_FLOAT32;
    Source source = dense_source(context);
    source.dtype("T", dtype).dtype("Y", is_split ? TENON_FLOAT32 : dtype).dtype("M", mask_dtype);
    source.define("SIZE", context.input(0).dim(3)).define("VALUE_SIZE", context.input(2).dim(3));
    source.define("ROWS", tile.rows).define("ITEM_ROWS", tile.item_rows);
    source.define("KEYS", tile.keys).define("LANES", tile.lanes).define("IS_SPLIT", is_split);
    source.define("HAS_MASK", has_mask).define("IS_MASK_BOOL", mask_dtype == TENON_BOOL);
    return source.define("IS_CAPPED", softcap_ > 0).file("dense/attention.cl");
  }

  /// attention.cl's Problem.
  std::vector<int32_t> problem(const sdk::ResizeContext& context, int64_t splits,
                               int64_t share) const {
    std::vector<int32_t> members;
    for (size_t i = 0; i <= mask_input; ++i) {
      const sdk::PerAxis strides =
          context.has_input(i) ? sdk::broadcast_strides(context.input(i), 4) : sdk::PerAxis{};
      for (const size_t axis : {3, 2, 1, 0}) members.push_back(narrow(strides[axis]));
    }
    const sdk::Dims q = context.input(0).dims();
    const sdk::Dims k = context.input(1).dims();
    // A distance that hides nothing. The kernel adds it to a position.
    const int64_t far = narrow(2 * (q[2] + k[2])) / 2;
    for (const int64_t number : {q[2], k[2], q[1], q[1] / k[1], is_causal_ ? 0 : far,
                                 window_ > 0 ? std::min(window_, far) : far, splits, share}) {
      members.push_back(narrow(number));
    }
    return members;
  }

  float scale_;
  float softcap_;
  bool is_causal_;
  int64_t window_;
  std::vector<ScoreTile> tiles_;
};

}  // namespace

void add_attention(const Registry& registry) {
  registry.add_for_floats<Attention>("ScaledAttention");
}

}  // namespace tenon::gpu
