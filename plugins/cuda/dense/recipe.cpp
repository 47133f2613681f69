// Reads a recipe's name.
#include "cuda/dense/recipe.hpp"

#include <bit>
#include <charconv>

namespace tenon::cuda {
namespace {

/// The small numbers that stand in `name` where `pattern` has #; none if the rest differs.
std::vector<int64_t> numbers_in(std::string_view name, std::string_view pattern) {
  std::vector<int64_t> numbers;
  for (const char letter : pattern) {
    if (letter != '#') {
      if (!name.starts_with(letter)) return {};
      name.remove_prefix(1);
      continue;
    }
    uint16_t number = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
    if (error != std::errc()) return {};
    numbers.push_back(number);
    name.remove_prefix(static_cast<size_t>(end - name.data()));
  }
  return name.empty() ? numbers : std::vector<int64_t>();
}

bool is_power_of_two(int64_t number, int64_t least, int64_t most) {
  return number >= least && number <= most && std::has_single_bit(static_cast<uint64_t>(number));
}

bool is_possible(const Tiling& tiling) {
  constexpr int64_t hopper_shared_bytes = 227 << 10;
  return is_power_of_two(tiling.rows, 64, 128) && is_power_of_two(tiling.splits, 1, 8) &&
         tiling.columns >= 1 && tiling.columns <= 256 &&
         tiling.columns % Tiling::column_multiple == 0 && tiling.stages >= 2 &&
         tiling.stages * tiling.stage_bytes() + tiling.inbox_bytes() <= hopper_shared_bytes;
}

}  // namespace

Recipe::Recipe(const sdk::Node& node, const Device& device) {
  std::string_view name = device.algorithm();
  if (!node.candidate().empty()) {
    name = node.candidate();
    tuned_count = sdk::product(node.output(0).hint());
  }
  if (const auto n = numbers_in(name, "#x#/#/#"); !n.empty()) {
    if (is_possible({n[0], n[1], n[2], n[3]})) tiling = {n[0], n[1], n[2], n[3]};
  }
  if (const auto n = numbers_in(name, "patch#x#"); !n.empty()) {
    if (is_power_of_two(n[0], 1, 4) && is_power_of_two(n[1], 1, 4)) patch = {n[0], n[1]};
  }
  if (const auto n = numbers_in(name, "library:#"); !n.empty()) library = {n[0], true};
  if (const auto n = numbers_in(name, "unfused:#"); !n.empty()) library = {n[0], false};
  if (!name.empty() && !tiling && !patch && !library) {
    sdk::fail(TENON_ERROR_INVALID_ARGUMENT, "cuda.algorithm is \"", name,
              "\", but must be portable, or like library:0, unfused:0, patch2x4, or a tiling that "
              "the GPU can hold, such as 128x64/3/1");
  }
}

void list_library_choices(std::vector<std::string>& names, tenon_tune_effort effort) {
  const bool is_fast = effort == TENON_TUNE_FAST;
  for (int64_t rank = 0; rank < (is_fast ? 3 : 12); ++rank) {
    names.push_back(LibraryChoice{rank, true}.name());
    if (rank < (is_fast ? 1 : 4)) names.push_back(LibraryChoice{rank, false}.name());
  }
}

}  // namespace tenon::cuda
