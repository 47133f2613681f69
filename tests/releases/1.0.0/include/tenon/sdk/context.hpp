// What a kernel is given when it is resized and when it runs, and what a shape rule is given.
#pragma once

#include <tenon/plugin.h>
#include <tenon/sdk/environment.hpp>
#include <tenon/sdk/node.hpp>
#include <tenon/sdk/tensor.hpp>

#include <cstdint>
#include <new>
#include <span>
#include <string_view>

namespace tenon::sdk {

/// The tensors of one step.
class Operands : public Environment {
 public:
  template <class RawContext>
  explicit Operands(const RawContext& raw)
      : Environment(*raw.environment),
        inputs_(raw.inputs, raw.input_count),
        outputs_(raw.outputs, raw.output_count) {}

  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return outputs_.size(); }
  bool has_input(size_t i) const { return i < inputs_.size() && inputs_[i] != nullptr; }
  bool has_output(size_t i) const { return i < outputs_.size() && outputs_[i] != nullptr; }

  Tensor input(size_t i) const {
    if (!has_input(i)) fail(TENON_ERROR_INVALID_MODEL, "input ", i, " is missing");
    return Tensor(*inputs_[i]);
  }

  Tensor output(size_t i) const {
    if (!has_output(i)) fail(TENON_ERROR_INVALID_MODEL, "output ", i, " is missing");
    return Tensor(*outputs_[i]);
  }

  template <class T>
  std::span<const T> input(size_t i) const {
    return input(i).elements<const T>();
  }

  template <class T>
  std::span<T> output(size_t i) const {
    return output(i).elements<T>();
  }

 private:
  std::span<const tenon_tensor* const> inputs_;
  std::span<const tenon_tensor* const> outputs_;
};

/// Tensors here have shapes but no elements, except the inputs that the op's shape depends on.
class ResizeContext : public Operands {
 public:
  explicit ResizeContext(tenon_resize_context& raw) : Operands(raw), raw_(&raw) {}

  /// For Raster alone.
  const tenon_raster& raster() const { return *raw_->raster; }

  /// Asks for scratch memory and returns its offset, a multiple of 64, for RunContext::scratch.
  size_t reserve_scratch(size_t bytes) {
    const size_t offset = raw_->scratch_size;
    if (bytes > SIZE_MAX - 63 - offset) throw std::bad_alloc();
    raw_->scratch_size += (bytes + 63) / 64 * 64;
    return offset;
  }

  /// Names the kernel's choice for `tenon explain`.
  void set_algorithm(std::string_view name) {
    raw_->algorithm[name.copy(raw_->algorithm, sizeof raw_->algorithm - 1)] = '\0';
  }

 private:
  tenon_resize_context* raw_;
};

class RunContext : public Operands {
 public:
  explicit RunContext(const tenon_run_context& raw) : Operands(raw), raw_(&raw) {}

  template <class T>
  T* scratch(size_t offset = 0) const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(raw_->scratch) + offset);
  }

  /// In a device backend: its Device::Queue, and the handle and offset of the scratch memory.
  template <class Queue>
  Queue& queue() const {
    return *static_cast<Queue*>(raw_->queue);
  }
  void* scratch_memory() const { return raw_->scratch; }
  size_t scratch_offset() const { return raw_->scratch_offset; }

  /// For a data-dependent op: the real dimensions of an output.
  void shrink_output(size_t i, Dims dims) const { raw_->shrink_output(raw_, i, dims.data()); }

  /// For a random op.
  uint64_t seed() const { return raw_->seed; }

 private:
  const tenon_run_context* raw_;
};

/// The node's inputs and attributes, and the way to state its outputs.
class ShapeContext : public Node {
 public:
  explicit ShapeContext(const tenon_shape_context& raw) : Node(*raw.node), raw_(&raw) {}

  /// Negative dimensions are unknown.
  void set_output(size_t i, tenon_dtype dtype, Dims dims) const {
    raw_->set_output(raw_, i, dtype, static_cast<int32_t>(dims.size()), dims.data());
  }

  /// The shape of `like`, as far as it is known.
  void set_output(size_t i, tenon_dtype dtype, const Operand& like) const {
    raw_->set_output(raw_, i, dtype, like.rank(), like.dims().data());
  }

  void set_unranked_output(size_t i, tenon_dtype dtype) const {
    raw_->set_output(raw_, i, dtype, TENON_UNKNOWN, nullptr);
  }

 private:
  const tenon_shape_context* raw_;
};

/// The shape rule of an op whose one output has the dtype and shape of an input.
inline auto same_shape_as_input(size_t i) {
  return [i](const ShapeContext& context) {
    context.set_output(0, context.input(i).dtype(), context.input(i));
  };
}

}  // namespace tenon::sdk
