// Finds the instruction set to use and names the processor.
#include "common/isa.hpp"

#include <tenon/sdk/error.hpp>
#include <tenon/sdk/once.hpp>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <new>
#include <string_view>

namespace tenon::common {
namespace {

struct Level {
  std::string_view name;
  int64_t target;
  int64_t lanes;
};

/// Best first.
constexpr std::array<Level, 5> levels = {{
    {"avx512", HWY_AVX3, 16},
    {"avx2", HWY_AVX2, 8},
    {"sse4", HWY_SSE4, 4},
    {"neon", HWY_NEON, 4},
    {"scalar", HWY_BASELINE_SCALAR, HWY_BASELINE_SCALAR == HWY_SCALAR ? 1 : 4},
}};

/// The best level that TENON_MAX_ISA allows.
const Level& highest_allowed() {
  const char* cap = secure_getenv("TENON_MAX_ISA");
  if (cap == nullptr || *cap == '\0') return levels.front();
  for (const Level& level : levels) {
    if (level.name == cap) return level;
  }
  sdk::fail(TENON_ERROR_INVALID_ARGUMENT, "TENON_MAX_ISA is \"", cap,
            "\"; use avx512, avx2, sse4, neon or scalar");
}

const Level& find_level() {
  const Level& cap = highest_allowed();
  const int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
  for (const Level& level : levels) {
    // Nothing is compiled below the compiler's baseline, which on ARM is NEON.
    if (level.target == HWY_STATIC_TARGET) return level;
    if (&level >= &cap && (usable & level.target) != 0) return level;
  }
  return levels.back();
}

const Level& level() {
  return sdk::made_once([] { return find_level(); });
}

/// A stream would leave its descriptor to a program that another thread starts meanwhile.
std::string processor_name() {
  const auto close = [](FILE* file) { std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> info(std::fopen("/proc/cpuinfo", "re"));
  if (!info && errno == ENOMEM) throw std::bad_alloc();
  std::array<char, 256> text{};
  while (info && std::fgets(text.data(), text.size(), info.get()) != nullptr) {
    const std::string_view line = text.data();
    const size_t colon = line.find(": ");
    if (!line.starts_with("model name") || colon == std::string::npos) continue;
    return std::string(line.substr(colon + 2, line.find('\n') - colon - 2));
  }
  return "CPU";
}

struct Choice {
  Choice() { target.Update(vector_target()); }
  hwy::ChosenTarget target;
};

}  // namespace

int64_t vector_target() {
  return level().target;
}

int64_t vector_lanes() {
  return level().lanes;
}

std::string describe_processor() {
  return sdk::text(processor_name(), " (", level().name, ")");
}

const hwy::ChosenTarget& chosen_target() {
  return sdk::made_once([] { return Choice(); }).target;
}

}  // namespace tenon::common
