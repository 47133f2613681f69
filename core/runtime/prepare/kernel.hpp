// A prepared kernel and its states: the owners of what a plugin made.
#pragma once

#include <memory>

#include "core/error.hpp"
#include "core/graph/graph.hpp"

namespace tenon::core {

struct Creator;
class Host;

/// What a creator said when it declined to prepare a node that it had accepted.
struct Declined : Error {
  explicit Declined(const std::string& reason) : Error(TENON_ERROR_UNSUPPORTED, reason) {}
};

class Kernel {
 public:
  struct ReleaseState {
    void operator()(void* state) const;
    const Kernel* kernel = nullptr;
  };
  /// Must not outlive its kernel.
  using State = std::unique_ptr<void, ReleaseState>;

  /// Prepares the kernel of a scheduled node, as one tuning candidate or as it sees fit. Only one
  /// that lasts as long as its model has its packed weights in the store.
  Kernel(const Node& node, const Host& host, const char* candidate = nullptr,
         bool is_lasting = false);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel();

  const Creator& creator() const { return *creator_; }

  /// These two fill in the context's size and environment.
  State resize(tenon_resize_context& context) const;
  void run(const State& state, tenon_run_context& context) const;

 private:
  decltype(tenon_creator::run) run_;
  void* handle_;
  const tenon_environment* environment_;
  const Creator* creator_;
  bool flushes_subnormals_;
};

}  // namespace tenon::core
