// Keeps each thread's budget in force, and the accounts of memory and folding.
#include "core/limits/budget.hpp"

#include <tenon/sdk/once.hpp>

namespace tenon::core {
namespace {

thread_local Budget* budget_in_force = nullptr;

}  // namespace

Budget::Scope::Scope(Budget& budget) : outer_(std::exchange(budget_in_force, &budget)) {}

Budget::Scope::~Scope() {
  budget_in_force = outer_;
}

const Limits& Budget::limits_in_force() {
  if (budget_in_force != nullptr) return budget_in_force->limits_;
  return sdk::made_once([] { return Limits(); });
}

void Budget::note_file(size_t bytes) {
  // Widening 2-bit weights writes 16 times their bytes, in each of several steps.
  constexpr double work_per_byte = 256;
  if (budget_in_force == nullptr) return;
  budget_in_force->folding_left_ += work_per_byte * static_cast<double>(bytes);
}

bool Budget::spend_on_folding(double work) {
  // Shapes and axes must be constants for some ops, and cost less than their nodes do.
  constexpr double negligible = 4096;
  if (budget_in_force == nullptr || work <= negligible) return true;
  if (work > budget_in_force->folding_left_) return false;
  budget_in_force->folding_left_ -= work;
  return true;
}

Charge::Charge(size_t bytes) {
  check_memory(bytes);
  if (budget_in_force == nullptr) return;
  check_memory(budget_in_force->held_ + bytes + overhead);
  budget_ = budget_in_force->shared_from_this();
  bytes_ = bytes + overhead;
  budget_->held_ += bytes_;
}

}  // namespace tenon::core
