// The canonical form, composition and views, against copying element by element.
#include "tests/core/raster/cases.hpp"

namespace tenon::core::test {

TEST_CASE("canonicalise drops, turns, orders and merges axes") {
  Regions regions = {{0, 5, 23, {{4, 1, -1}, {1, 9, 9}, {2, 12, -12}, {3, 4, -4}}},
                     {0, 0, 0, {{0, 1, 1}}}};
  const Elements expected = run(regions, {counting(29)}, 24);
  canonicalise(regions);
  REQUIRE(regions.size() == 1);
  CHECK(regions[0].axes.size() == 1);
  CHECK(are_canonical(regions));
  CHECK(run(regions, {counting(29)}, 24) == expected);
}

TEST_CASE("canonicalise leaves no more axes than a kernel can hold") {
  constexpr int rank = TENON_MAX_RANK + 2;
  Regions regions(1);
  for (int axis = 0; axis < rank; ++axis) {
    regions[0].axes.push_back({2, int64_t{1} << axis, int64_t{1} << (rank - 1 - axis)});
  }
  const Elements expected = run(regions, {counting(1 << rank)}, 1 << rank);
  canonicalise(regions);
  CHECK(are_canonical(regions));
  CHECK(run(regions, {counting(1 << rank)}, 1 << rank) == expected);
}

TEST_CASE("random chains compose to the elements that they make one move at a time") {
  int tried = 0;
  int composed = 0;
  for (unsigned seed = 0; seed < 5000; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Dims dims = dice.dims(7);
    Elements origin = counting(sdk::product(dims));
    Elements current = origin;
    Regions chain = {contiguous_region(0, sdk::product(dims))};
    for (int link = 0; link < 5; ++link) {
      const Move move = dice.move(dims);
      dims = move.dims;
      const Elements next = run(move.regions, {current}, sdk::product(dims));
      const std::optional<Regions> longer = compose_all(move.regions, chain);
      ++tried;
      composed += longer ? 1 : 0;
      if (!longer) origin = current;
      chain = longer.value_or(move.regions);
      current = next;
      REQUIRE(are_canonical(chain));
      REQUIRE(run(chain, {origin}, sdk::product(dims)) == current);
    }
  }
  CHECK(composed > tried * 0.97);
}

TEST_CASE("a region whose rows straddle those of the tensor composes") {
  const Regions inner = {{0, 0, 3, {{4, 1, 5}, {4, 4, 1}}}};
  const Regions outer = transpose({5, 5}, {1, 0}).regions;
  const Elements between = run(inner, {counting(16)}, 25);
  CHECK(run(compose_all(outer, inner).value(), {counting(16)}, 25) == run(outer, {between}, 25));
}

TEST_CASE("splitting a projection into attention heads is one strided view") {
  const Move keys = slice({2, 7, 3 * 384}, 2, 384, 384);
  const Move heads = transpose({2, 7, 12, 32}, {0, 2, 3, 1});
  const Regions regions = compose_all(heads.regions, keys.regions).value();
  REQUIRE(regions.size() == 1);
  CHECK(regions[0].source_offset == 384);
  CHECK(view_strides(regions[0], heads.dims).value() == Dims{7 * 1152, 32, 1, 1152});
}

TEST_CASE("concat, channel shuffle and split take one region from each source") {
  const Move joined = concat({2, 0, 14, 14}, 1, {58, 58});
  const Move shuffled = transpose({2, 2, 58, 196}, {0, 2, 1, 3});
  const Regions both = compose_all(shuffled.regions, joined.regions).value();
  CHECK(both.size() == 2);
  CHECK(compose_all(slice(joined.dims, 1, 58, 58).regions, both).value().size() == 2);
}

TEST_CASE("a slice of a concat reads only the sources that it meets") {
  const Move joined = concat({3, 0, 5}, 1, {4, 6, 2});
  const Regions regions = compose_all(slice(joined.dims, 1, 4, 6).regions, joined.regions).value();
  REQUIRE(regions.size() == 1);
  CHECK(regions[0].source == 1);
  CHECK(is_contiguous(regions[0]));
}

TEST_CASE("transposes whose sides share no factor do not compose") {
  const Regions inner = transpose({101, 103}, {1, 0}).regions;
  CHECK_FALSE(compose_all(transpose({101, 103}, {1, 0}).regions, inner).has_value());
}

TEST_CASE("a view's strides read what its region copies") {
  int views = 0;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const Dims input = dice.dims(6);
    const Move move = dice.move(input);
    const int64_t count = sdk::product(move.dims);
    const std::optional<Dims> strides = view_strides(move.regions[0], move.dims);
    REQUIRE(strides.has_value() == (element_count(move.regions[0]) == count));
    if (!strides) continue;
    ++views;
    Region view = box(move.dims, move.dims, move.dims);
    view.source_offset = move.regions[0].source_offset;
    for (size_t i = 0; i < strides->size(); ++i) view.axes[i].source_stride = (*strides)[i];
    const Elements source = counting(sdk::product(input));
    REQUIRE(run({view}, {source}, count) == run(move.regions, {source}, count));
  }
  CHECK(views > 1000);
  CHECK_FALSE(view_strides(transpose({2, 3}, {1, 0}).regions[0], Dims{6}).has_value());
}

TEST_CASE("copy_region copies what a region names") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Dice dice(seed);
    const Dims input = dice.dims(6);
    const Move move = dice.move(input);
    const Elements source = counting(sdk::product(input));
    Elements target(static_cast<size_t>(sdk::product(move.dims)));
    for (const Region& region : move.regions) {
      copy_region(region, sizeof(int64_t), reinterpret_cast<const std::byte*>(source.data()),
                  reinterpret_cast<std::byte*>(target.data()));
    }
    REQUIRE(target == run(move.regions, {source}, std::ssize(target)));
  }
}

}  // namespace tenon::core::test
