// One tensor that a session carries from each run to the next.
#pragma once

#include <tenon/sdk/tensor.hpp>

#include "core/runtime/frame.hpp"
#include "core/runtime/prepare/model.hpp"

namespace tenon::core {

/// A run never spoils the value that it started from: a cache is written past its end, or keeps a
/// copy of what is replaced, and any other state is made in a second block.
class State {
 public:
  State(const Model& model, size_t index, Frame& frame, Queues& queues);

  const Model::Endpoint& endpoint() const { return model_->states()[index_]; }
  /// Whether the next run will have other shapes, or other positions, than the latest had.
  bool is_restless() const { return phase_ == Phase::set && (slots_->is_cache() || has_grown_); }

  /// These three need idle devices. `find` gives null until there is a value.
  void reset() { phase_ = Phase::unset; }
  void set(std::span<const int64_t> dims, const std::byte* elements);
  const tenon_tensor* find();

  /// In this order: before a run, after it, and once the devices have finished it.
  void bind();
  void collect();
  void commit() noexcept;
  /// In place of `commit`, with the devices idle.
  void roll_back() noexcept;

 private:
  enum class Phase : uint8_t { unset, set, lost };

  Dims first_dims() const;
  /// After a run.
  const Dims& next_dims() const;
  Dims stored_dims(std::span<const int64_t> dims) const;
  /// With zeros if there are no elements.
  void fill(std::span<const int64_t> dims, const std::byte* elements);
  void copy(const std::byte* source, size_t source_offset, std::byte* target, size_t target_offset,
            size_t bytes);
  void restore(Region saved);

  const Model* model_;
  size_t index_;
  const StateSlots* slots_;
  DType dtype_;
  const Device* device_;
  Frame* frame_;
  Queues* queues_;

  Phase phase_ = Phase::unset;
  Memory memory_;
  Dims dims_;
  bool has_grown_ = false;
  tenon_tensor view_{};
  sdk::PerAxis view_strides_{};
};

}  // namespace tenon::core
