// Asks the processor and the environment which dot product to use.
#include "common/integer/dot.hpp"

#include <tenon/sdk/error.hpp>
#include <tenon/sdk/once.hpp>

#include <array>
#include <cstdlib>

#include "common/cost.hpp"
#include "common/isa.hpp"
#include "common/vnni.hpp"

namespace tenon::common::integer {
namespace {

constexpr std::array<std::string_view, 5> dot_names = {"words", "bytes", "vnni-words", "vnni",
                                                       "emulated-vnni"};

Dot find_best_dot() {
  if (has_vnni()) return Dot::vnni;
  return (vector_target() & (HWY_AVX3 | HWY_AVX2 | HWY_SSE4)) != 0 ? Dot::bytes : Dot::words;
}

bool can_run(Dot dot) {
  return dot == Dot::emulated_vnni ? best_dot() != Dot::words : dot <= best_dot();
}

}  // namespace

std::string_view name_of(Dot dot) {
  return dot_names.at(static_cast<size_t>(dot));
}

Dot best_dot() {
  return sdk::made_once([] { return find_best_dot(); });
}

double term_nanoseconds(Dot dot) {
  // Of a multiply-add of floats. That for `bytes` allows for spills.
  constexpr std::array<double, dot_names.size()> shares = {1, 0.85, 0.5, 0.25, 0.25};
  return arithmetic_nanoseconds(2 * shares.at(static_cast<size_t>(dot)));
}

std::optional<Dot> forced_dot() {
  const char* name = secure_getenv("TENON_INTEGER_DOT");
  if (name == nullptr || *name == '\0') return std::nullopt;
  std::string usable;
  for (const Dot dot : {Dot::words, Dot::bytes, Dot::vnni_words, Dot::vnni, Dot::emulated_vnni}) {
    if (!can_run(dot)) continue;
    if (name_of(dot) == name) return dot;
    usable += sdk::text(usable.empty() ? "" : ", ", name_of(dot));
  }
  sdk::fail(TENON_ERROR_INVALID_ARGUMENT, "TENON_INTEGER_DOT is \"", name,
            "\"; this instruction set has ", usable);
}

}  // namespace tenon::common::integer
