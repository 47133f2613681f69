// The limits of one model or session, and what it has used of them.
#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "core/limits/limits.hpp"

namespace tenon::core {

/// Tensors and nodes are made all over the core, so a budget is not handed around: it is in force
/// on a thread while that thread loads a model or runs a session.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  /// Puts a budget in force while it lives.
  class Scope {
   public:
    explicit Scope(Budget& budget);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Budget* outer_;
  };

  explicit Budget(const Limits& limits, size_t held = 0) : limits_(limits), held_(held) {}

  /// A session's starts with what its model holds, and knows nothing of other sessions.
  std::shared_ptr<Budget> for_session() const { return std::make_shared<Budget>(limits_, held_); }

  /// The defaults, where no budget is in force.
  static const Limits& limits_in_force();

  /// Constant folding may do work in proportion to the bytes of the model's files.
  static void note_file(size_t bytes);
  /// Takes work, in bytes written and arithmetic, from that allowance. False if too little is left.
  static bool spend_on_folding(double work);

 private:
  friend class Charge;

  Limits limits_;
  std::atomic<size_t> held_;  // bytes; any thread may end a charge
  double folding_left_ = 1 << 27;
};

/// Bytes of host memory, which count against the budget that was in force for as long as it lives.
class Charge {
 public:
  /// What the core keeps beside each block, so that many empty ones count too.
  static constexpr size_t overhead = 256;

  Charge() = default;
  /// Throws if they would take the budget past its limit.
  explicit Charge(size_t bytes);
  Charge(Charge&& other) noexcept = default;
  Charge& operator=(Charge&& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() {
    if (budget_) budget_->held_ -= bytes_;
  }

 private:
  std::shared_ptr<Budget> budget_;
  size_t bytes_ = 0;
};

}  // namespace tenon::core
