// A thread's floating-point mode: rounding, traps, and the treatment of subnormal numbers.
#pragma once

#include <cstdint>

namespace tenon::core {

class FloatMode {
 public:
  /// IEEE 754's: rounds to nearest, traps nothing and keeps subnormals.
  static FloatMode standard();
  /// The same, but subnormal operands and results are zero. On x86 each would cost some 150 cycles.
  static FloatMode flushing();
  /// The calling thread's.
  static FloatMode current();

  /// Puts the calling thread in this mode.
  void enter() const;

 private:
  explicit FloatMode(uint64_t controls) : controls_(controls) {}

  uint64_t controls_;
};

/// Keeps the calling thread in a mode while it lives.
class FloatScope {
 public:
  explicit FloatScope(FloatMode mode) : outer_(FloatMode::current()) { mode.enter(); }
  FloatScope(const FloatScope&) = delete;
  FloatScope& operator=(const FloatScope&) = delete;
  ~FloatScope() { outer_.enter(); }

  FloatMode outer() const { return outer_; }

 private:
  FloatMode outer_;
};

/// Lives while a thread of the application's does Tenon's work, and then gives the thread its mode
/// back, and its flags of raised exceptions.
class InLibrary {
 public:
  explicit InLibrary(FloatMode mode = FloatMode::standard());
  InLibrary(const InLibrary&) = delete;
  InLibrary& operator=(const InLibrary&) = delete;
  ~InLibrary();

  /// In which the thread came; the standard one on a thread of Tenon's own.
  static FloatMode application_mode();

 private:
  uint64_t flags_;
  FloatScope scope_;
  const InLibrary* enclosing_;  // a callback may call the library again
};

/// Lives while Tenon calls the application back.
class InApplication {
 private:
  FloatScope scope_{InLibrary::application_mode()};
};

}  // namespace tenon::core
