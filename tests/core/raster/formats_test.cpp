// Mapping regions onto formats, against storing tensors element by element.
#include "core/raster/formats.hpp"

#include "tests/core/raster/cases.hpp"

namespace tenon::core::test {
namespace {

constexpr tenon_format blocked16 = TENON_FORMAT_BLOCKED(16);
constexpr std::array<tenon_format, 6> formats = {
    TENON_FORMAT_PLAIN,      TENON_FORMAT_CHANNELS_LAST, TENON_FORMAT_BLOCKED(3),
    TENON_FORMAT_BLOCKED(4), TENON_FORMAT_BLOCKED(8),    blocked16};

Elements stored(const Elements& plain, const Layout& layout) {
  if (layout.format == TENON_FORMAT_PLAIN) return plain;
  const int64_t channels = layout.dims[1];
  const int64_t positions = sdk::product(layout.dims.subspan(2));
  const int64_t lanes =
      layout.format == TENON_FORMAT_CHANNELS_LAST ? channels : TENON_FORMAT_LANES(layout.format);
  Elements result(static_cast<size_t>(sdk::stored_count(layout.dims, layout.format)));
  for (int64_t i = 0; i < std::ssize(plain); ++i) {
    const int64_t channel = i / positions % channels;
    const int64_t block =
        i / positions / channels * sdk::ceil_div(channels, lanes) + channel / lanes;
    const int64_t address = (block * positions + i % positions) * lanes + channel % lanes;
    result[static_cast<size_t>(address)] = plain[static_cast<size_t>(i)];
  }
  return result;
}

/// Maps the regions and, if that succeeds, checks what they make.
std::optional<Regions> checked(const Regions& logical, const std::vector<Layout>& sources,
                               const Layout& target) {
  Regions mapped;
  for (const Region& region : logical) {
    const auto part = to_stored(region, sources[static_cast<size_t>(region.source)], target);
    if (!part) return std::nullopt;
    mapped.insert(mapped.end(), part->begin(), part->end());
  }
  std::vector<Elements> plain_sources;
  std::vector<Elements> stored_sources;
  for (const Layout& source : sources) {
    plain_sources.push_back(
        counting(sdk::product(source.dims), 1 + (std::ssize(plain_sources) << 32)));
    stored_sources.push_back(stored(plain_sources.back(), source));
  }
  const Elements expected = stored(run(logical, plain_sources, sdk::product(target.dims)), target);
  REQUIRE(are_canonical(mapped));
  REQUIRE(run(mapped, stored_sources, std::ssize(expected)) == expected);
  return mapped;
}

struct Mapped {
  Regions regions;
  tenon_raster_way way;
};

Mapped concat_channels(int64_t batch, int64_t first, int64_t second, tenon_format format) {
  const Dims a = {batch, first, 5, 7};
  const Dims b = {batch, second, 5, 7};
  const Move move = concat(a, 1, {first, second});
  const std::vector<Layout> sources = {{a, format}, {b, format}};
  const Layout target{move.dims, format};
  const Regions regions = checked(move.regions, sources, target).value();
  return {regions, classify(move.regions, regions, sources, target)};
}

}  // namespace

TEST_CASE("random moves between any two formats store the right elements and zero padding") {
  constexpr unsigned tried = 8000;
  unsigned mapped = 0;
  for (unsigned seed = 0; seed < tried; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Dims input = dice.dims(5);
    input[1] = dice.between(1, 40);
    const Move move = dice.move(input);
    const tenon_format from = formats[dice.below(formats.size())];
    const tenon_format to = seed % 2 == 0 ? from : formats[dice.below(formats.size())];
    mapped += checked(move.regions, {{input, from}}, {move.dims, to}) ? 1 : 0;
  }
  CHECK(mapped > tried * 0.9);
}

TEST_CASE("a change of format always maps") {
  for (const tenon_format from : formats) {
    for (const tenon_format to : formats) {
      for (const int64_t channels : {1, 3, 16, 17, 100}) {
        const Dims dims = {2, channels, 3};
        const Regions logical = {contiguous_region(0, sdk::product(dims))};
        const std::vector<Layout> sources = {{dims, from}};
        const Regions regions = checked(logical, sources, {dims, to}).value();
        const tenon_raster_way way = classify(logical, regions, sources, {dims, to});
        CHECK((way == TENON_RASTER_CONVERT) == (from != to));
        if (from == to) CHECK((regions.size() == 1 && is_contiguous(regions[0])));
      }
    }
  }
}

TEST_CASE("an aligned concat of blocked tensors is one run for each source, ragged end or not") {
  for (const int64_t last : {48, 1, 21}) {
    const Mapped single = concat_channels(1, 32, last, blocked16);
    CHECK(single.way == TENON_RASTER_BLIT);
    CHECK(single.regions.size() == 2);
    CHECK(std::all_of(single.regions.begin(), single.regions.end(), is_contiguous));
    const Mapped batched = concat_channels(3, 32, last, blocked16);
    CHECK(batched.way == TENON_RASTER_BLIT);
    CHECK(batched.regions.size() == 2);
  }
}

TEST_CASE("an unaligned concat of blocked tensors takes few regions") {
  const Mapped mapped = concat_channels(2, 58, 58, blocked16);
  CHECK(mapped.way == TENON_RASTER_GENERAL);
  CHECK(mapped.regions.size() <= 6);
}

TEST_CASE("regions of one shape are fused") {
  CHECK(concat_channels(2, 6, 6, TENON_FORMAT_PLAIN).way == TENON_RASTER_FUSED);
  CHECK(concat_channels(2, 6, 7, TENON_FORMAT_PLAIN).way == TENON_RASTER_GENERAL);
}

TEST_CASE("a channel shuffle stays in the blocked format") {
  for (const int64_t half : {24, 32, 58, 116}) {
    const Dims dims = {1, 2 * half, 7, 7};
    const Regions logical = transpose({2, half, 49}, {1, 0, 2}).regions;
    CHECK(checked(logical, {{dims, blocked16}}, {dims, blocked16}).value().size() <= 12);
  }
}

}  // namespace tenon::core::test
