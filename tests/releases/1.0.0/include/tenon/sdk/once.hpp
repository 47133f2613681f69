// Values that are made on first use and last as long as the process.
#pragma once

#include <atomic>
#include <memory>

namespace tenon::sdk {

/// What the lambda `make` returns, in place of a function's `static`. That would be destroyed at
/// exit under a thread that still runs, and would hang a child that was forked while it was being
/// made. Threads that come first together each call `make`, and all get one of the results.
template <class Make>
const auto& made_once(Make make) {
  using Value = decltype(make());
  static constinit std::atomic<const Value*> made = nullptr;
  const Value* first = made.load(std::memory_order_acquire);
  if (first != nullptr) return *first;
  std::unique_ptr<const Value> fresh(new Value(make()));
  return made.compare_exchange_strong(first, fresh.get()) ? *fresh.release() : *first;
}

}  // namespace tenon::sdk
