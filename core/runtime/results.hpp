// A session's outputs as the application gets them: borrowed, in its own buffers, or to keep.
#pragma once

#include "core/runtime/footprints.hpp"
#include "core/runtime/frame.hpp"
#include "core/runtime/prepare/model.hpp"
#include "core/system/fork.hpp"

namespace tenon::core {

/// Where the memory of one output waits, between the application's letting go of it and the next
/// run. Fresh pages would cost a large output more than a copy does.
struct Shelf {
  std::shared_ptr<const Model> model;  // null unless the memory is of one of its devices
  Mutex mutex;
  Memory memory;
  bool is_closed = false;  // the session is gone
};

/// An output that the application owns. It may outlive its session, and end on any thread.
class TakenOutput {
 public:
  /// Takes `memory` over only if it succeeds.
  TakenOutput(const tenon_tensor& tensor, Memory&& memory, std::shared_ptr<Shelf> shelf);
  TakenOutput(const TakenOutput&) = delete;
  TakenOutput& operator=(const TakenOutput&) = delete;
  ~TakenOutput();

  const tenon_tensor& view() const { return view_; }

 private:
  std::shared_ptr<Shelf> shelf_;
  Dims dims_;
  Memory memory_;
  tenon_tensor view_;
};

class Results {
 public:
  Results(const std::shared_ptr<const Model>& model, Frame& frame, Queues& queues);
  Results(const Results&) = delete;
  Results& operator=(const Results&) = delete;
  ~Results();

  /// Has runs put an output into the application's buffer; one without memory undoes that.
  void bind(size_t i, Destination buffer, bool is_on_device);

  void forget();
  /// Before a run. Throws if a buffer overlaps another or an input.
  void prepare();
  /// After a run that succeeded.
  void collect();

  /// Null past the last, unless the latest run succeeded, and once it is taken.
  const tenon_tensor* find(size_t i) const;
  std::shared_ptr<const TakenOutput> take(size_t i);

 private:
  struct Output {
    const std::string* name;
    DType dtype;
    const Device* device;
    std::shared_ptr<Shelf> shelf;
    tenon_tensor tensor{};
    bool is_ready = false;
    bool is_lent = false;     // the latest run put it into the application's buffer
    Cell* emptied = nullptr;  // by `take`
  };

  Output& at(size_t i);
  void require_apart();
  void move_to(Output& output, const Destination& buffer);
  bool can_give_away(size_t i) const;

  const Model* model_;
  Frame* frame_;
  Queues* queues_;
  std::vector<Output> outputs_;
  Footprints footprints_;  // has room once a buffer is bound
};

}  // namespace tenon::core
