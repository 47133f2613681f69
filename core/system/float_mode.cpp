// Reads and writes the processor's floating-point registers. <cfenv> would take ten times as long,
// and knows nothing of subnormals.
#include "core/system/float_mode.hpp"

#include <cfenv>
#include <utility>

namespace tenon::core {
namespace {

#if defined(__x86_64__)

// The controls are MXCSR without its flags and, above it, the x87's control word.
constexpr uint64_t standard_controls = 0x037F'0000'1F80;
constexpr uint64_t flushing_bits = 0x8040;  // FTZ and DAZ
constexpr uint32_t flag_bits = 0x3F;

uint32_t read_mxcsr() {
  uint32_t mxcsr = 0;
  asm volatile("stmxcsr %0" : "=m"(mxcsr));
  return mxcsr;
}

void write_mxcsr(uint32_t bits, uint32_t which) {
  const uint32_t old = read_mxcsr();
  const uint32_t mxcsr = (old & ~which) | bits;
  if (mxcsr != old) asm volatile("ldmxcsr %0" : : "m"(mxcsr) : "memory");
}

uint16_t read_x87() {
  uint16_t word = 0;
  asm volatile("fnstcw %0" : "=m"(word));
  return word;
}

uint64_t read_controls() {
  return (uint64_t{read_x87()} << 32) | (read_mxcsr() & ~flag_bits);
}

void write_controls(uint64_t controls) {
  write_mxcsr(static_cast<uint32_t>(controls), ~flag_bits);
  const auto word = static_cast<uint16_t>(controls >> 32);
  // The x87 would trap on a flag that was raised while its trap was off.
  if (word != read_x87()) asm volatile("fnclex; fldcw %0" : : "m"(word) : "memory");
}

uint64_t read_flags() {
  return read_mxcsr() & flag_bits;
}

void write_flags(uint64_t flags) {
  write_mxcsr(static_cast<uint32_t>(flags), flag_bits);
}

#elif defined(__aarch64__)

constexpr uint64_t standard_controls = 0;
constexpr uint64_t flushing_bits = uint64_t{1} << 24;  // FZ

uint64_t read_controls() {
  uint64_t controls = 0;
  asm volatile("mrs %0, fpcr" : "=r"(controls));
  return controls;
}

void write_controls(uint64_t controls) {
  if (controls != read_controls()) asm volatile("msr fpcr, %0" : : "r"(controls) : "memory");
}

uint64_t read_flags() {
  uint64_t flags = 0;
  asm volatile("mrs %0, fpsr" : "=r"(flags));
  return flags;
}

void write_flags(uint64_t flags) {
  if (flags != read_flags()) asm volatile("msr fpsr, %0" : : "r"(flags) : "memory");
}

#else  // Standard C++ can set the rounding and no more.

constexpr uint64_t standard_controls = FE_TONEAREST;
constexpr uint64_t flushing_bits = 0;

uint64_t read_controls() {
  return static_cast<uint64_t>(std::fegetround());
}

void write_controls(uint64_t controls) {
  std::fesetround(static_cast<int>(controls));
}

uint64_t read_flags() {
  return static_cast<uint64_t>(std::fetestexcept(FE_ALL_EXCEPT));
}

void write_flags(uint64_t flags) {
  std::feclearexcept(FE_ALL_EXCEPT & ~static_cast<int>(flags));
}

#endif

thread_local const InLibrary* innermost_call = nullptr;

}  // namespace

FloatMode FloatMode::standard() {
  return FloatMode(standard_controls);
}

FloatMode FloatMode::flushing() {
  return FloatMode(standard_controls | flushing_bits);
}

FloatMode FloatMode::current() {
  return FloatMode(read_controls());
}

void FloatMode::enter() const {
  write_controls(controls_);
}

InLibrary::InLibrary(FloatMode mode)
    : flags_(read_flags()), scope_(mode), enclosing_(std::exchange(innermost_call, this)) {}

InLibrary::~InLibrary() {
  innermost_call = enclosing_;
  write_flags(flags_);
}

FloatMode InLibrary::application_mode() {
  return innermost_call != nullptr ? innermost_call->scope_.outer() : FloatMode::standard();
}

}  // namespace tenon::core
