// A view of the node that a creator is asked about, and the offer with which it answers.
#pragma once

#include <tenon/ext/subgraph.h>
#include <tenon/plugin.h>
#include <tenon/sdk/tensor.hpp>

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::sdk {

/// An Elementwise op or an epilogue. The last instruction gives the result.
using Expression = std::span<const tenon_instruction>;

/// What is known of an input or output before any run.
class Operand {
 public:
  explicit Operand(const tenon_operand& raw) : raw_(&raw) {}

  tenon_dtype dtype() const { return raw_->dtype; }
  /// Null if the elements stand for themselves.
  const tenon_quantisation* quantisation() const { return raw_->quantisation; }
  tenon_format format() const { return raw_->format; }
  bool is_constant() const { return raw_->is_constant != 0; }
  /// Equal wherever one value appears in the nodes of one call.
  size_t id() const { return raw_->id; }
  /// May be TENON_UNKNOWN.
  int32_t rank() const { return raw_->rank; }
  /// Empty if the rank is unknown; any entry may be TENON_UNKNOWN.
  Dims dims() const { return {raw_->dims, rank() < 0 ? 0 : static_cast<size_t>(rank())}; }
  /// The likeliest shape, for estimates and tuning.
  Dims hint() const { return {raw_->hint_dims, static_cast<size_t>(raw_->hint_rank)}; }

 private:
  const tenon_operand* raw_;
};

/// Valid only during the call that receives it: a kernel copies what it keeps.
class Node {
 public:
  explicit Node(const tenon_node& raw) : raw_(&raw) {}

  const tenon_node& abi() const { return *raw_; }
  std::string_view op() const { return raw_->op; }
  std::string_view name() const { return raw_->name; }

  size_t input_count() const { return raw_->input_count; }
  size_t output_count() const { return raw_->output_count; }
  bool has_input(size_t i) const { return i < input_count() && raw_->inputs[i] != nullptr; }
  bool has_output(size_t i) const { return i < output_count() && raw_->outputs[i] != nullptr; }

  Operand input(size_t i) const {
    if (!has_input(i)) fail(TENON_ERROR_INVALID_MODEL, "input ", i, " is missing");
    return Operand(*raw_->inputs[i]);
  }

  Operand output(size_t i) const {
    if (!has_output(i)) fail(TENON_ERROR_INVALID_MODEL, "output ", i, " is missing");
    return Operand(*raw_->outputs[i]);
  }

  /// The elements of a constant input, plain and dense.
  template <class T>
  std::span<const T> constant(size_t i) const {
    const Operand operand = input(i);
    if (!operand.is_constant() || operand.dtype() != dtype_of<T>) {
      fail(TENON_ERROR_UNSUPPORTED, "input ", i, " is not a ", dtype_name(dtype_of<T>),
           " constant");
    }
    return {reinterpret_cast<const T*>(constant_bytes(i).data()),
            static_cast<size_t>(product(operand.dims()))};
  }

  /// The same, of any dtype.
  std::span<const std::byte> constant_bytes(size_t i) const {
    const Operand operand = input(i);
    if (!operand.is_constant()) fail(TENON_ERROR_UNSUPPORTED, "input ", i, " is not a constant");
    const void* data = raw_->constant(raw_, i);
    if (data == nullptr) throw std::bad_alloc();
    return {static_cast<const std::byte*>(data),
            byte_size(operand.dtype(), static_cast<size_t>(product(operand.dims())))};
  }

  /// Elementwise's expression, or another op's epilogue; empty if it has none.
  Expression expression() const { return {raw_->instructions, raw_->instruction_count}; }

  /// For the op "Subgraph": the nodes that it stands for, in running order.
  size_t part_count() const { return raw_->part_count; }
  Node part(size_t i) const { return Node(*raw_->parts[i]); }

  /// In a kernel's constructor: the tuning candidate to make; empty for the kernel's own choice.
  std::string_view candidate() const { return raw_->candidate == nullptr ? "" : raw_->candidate; }

  bool has_attribute(std::string_view name) const { return find(name) != nullptr; }

  /// The values of a list attribute, none if it is absent. T is a number type or std::string.
  template <class T>
  std::vector<T> attributes(std::string_view name) const {
    std::vector<T> values;
    if (const tenon_attribute* found = find(name)) {
      for (size_t i = 0; i < found->count; ++i) values.push_back(value<T>(*found, i));
    }
    return values;
  }

  /// A single value. The host fills in the defaults of built-in ops.
  template <class T>
  T attribute(std::string_view name) const {
    const tenon_attribute* found = find(name);
    if (found == nullptr || found->count != 1) {
      fail(TENON_ERROR_INVALID_MODEL, "attribute \"", name, "\" must be given, with one value");
    }
    return value<T>(*found, 0);
  }

  template <class T>
  T attribute(std::string_view name, T fallback) const {
    return has_attribute(name) ? attribute<T>(name) : fallback;
  }

  /// A string attribute as an enum, whose members are spelled in order in `spellings`.
  template <class Enum>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> spellings) const {
    const auto given = attribute<std::string>(name);
    for (size_t i = 0; i < spellings.size(); ++i) {
      if (spellings.begin()[i] == given) return static_cast<Enum>(i);
    }
    fail(TENON_ERROR_UNSUPPORTED, "attribute \"", name, "\" has the unknown value \"", given, "\"");
  }

 private:
  const tenon_attribute* find(std::string_view name) const {
    for (const tenon_attribute* entry : std::span(raw_->attributes, raw_->attribute_count)) {
      if (entry->name == name) return entry;
    }
    return nullptr;
  }

  template <class T>
  static T value(const tenon_attribute& entry, size_t i) {
    if constexpr (std::is_same_v<T, std::string>) {
      if (entry.kind == TENON_ATTRIBUTE_STRINGS) {
        return static_cast<const char* const*>(entry.values)[i];
      }
    } else if constexpr (std::is_same_v<T, Tensor>) {
      if (entry.kind == TENON_ATTRIBUTE_TENSOR) {
        return Tensor(*static_cast<const tenon_tensor*>(entry.values));
      }
    } else if (entry.kind == TENON_ATTRIBUTE_INTEGERS) {
      return static_cast<T>(static_cast<const int64_t*>(entry.values)[i]);
    } else if (entry.kind == TENON_ATTRIBUTE_REALS && std::is_floating_point_v<T>) {
      return static_cast<T>(static_cast<const double*>(entry.values)[i]);
    }
    fail(TENON_ERROR_INVALID_MODEL, "attribute \"", entry.name, "\" has the wrong type");
  }

  const tenon_node* raw_;
};

/// The nodes among which a Subgraph kernel looks for work, in running order.
class Graph {
 public:
  explicit Graph(const tenon_graph& raw) : raw_(&raw) {}

  size_t size() const { return raw_->node_count; }
  Node node(size_t i) const { return Node(*raw_->nodes[i]); }

  /// Proposes nodes, by rising index, as one kernel; tenon_subgraph says what follows.
  void propose(std::span<const size_t> nodes) const {
    raw_->propose(raw_, nodes.size(), nodes.data());
  }

 private:
  const tenon_graph* raw_;
};

/// A creator's terms for a node; tenon_offer gives the terms that it starts with.
class Offer {
 public:
  Offer(tenon_offer& raw, size_t thread_count) : raw_(&raw), thread_count_(thread_count) {}

  /// The format of output 0 that the host asks about.
  tenon_format format() const { return raw_->output_formats[0]; }
  size_t thread_count() const { return thread_count_; }

  void set_cost(double nanoseconds) { raw_->cost = nanoseconds; }
  void set_input_format(size_t i, tenon_format format) { raw_->input_formats[i] = format; }
  void set_output_format(size_t i, tenon_format format) { raw_->output_formats[i] = format; }
  void allow_strides(size_t input) { raw_->input_flags[input] |= TENON_INPUT_STRIDED; }
  void allow_in_place(size_t input) { raw_->input_flags[input] |= TENON_INPUT_IN_PLACE; }
  /// The kernel's constructor keeps what it needs of this constant.
  void will_pack(size_t input) { raw_->input_flags[input] |= TENON_INPUT_PACKED; }

  /// Refuses the node: `return offer.decline("needs a constant weight");`
  template <class... Parts>
  void decline(const Parts&... reason) {
    refusal_ = text(reason...);
    declined_ = true;
  }

  bool declined() const { return declined_; }
  const std::string& refusal() const { return refusal_; }

 private:
  tenon_offer* raw_;
  size_t thread_count_;
  bool declined_ = false;
  std::string refusal_;
};

}  // namespace tenon::sdk
