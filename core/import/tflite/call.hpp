// One operator of the file, as its converter sees it.
#pragma once

#include "core/import/tflite/declared.hpp"
#include "core/import/tflite/operand.hpp"

namespace tenon::core::tflite {

class GraphReader;

/// Inputs are asked for by number, and one that the operator lacks is an error unless said
/// otherwise.
class Call : public Lowering {
 public:
  Call(Builder& builder, GraphReader& reader, const schema::Subgraph& subgraph,
       const schema::Operator& op, std::string name, Operands inputs);

  /// The same operator, on other values.
  Call with_operands(Operands inputs) const;

  GraphReader& reader() const { return *reader_; }
  const std::string& name() const { return name_; }
  /// For its options.
  const schema::Operator& entry() const { return *entry_; }
  Bytes custom_options() const;

  const Operands& operands() const { return inputs_; }
  bool has(size_t i) const { return i < inputs_.size() && inputs_[i].value.present(); }
  /// Throws if it is complex.
  const Operand& operand(size_t i) const;
  Declared declared(size_t i) const;
  size_t output_count() const;
  Declared declared_output(size_t i) const;

  size_t rank(size_t i) const { return operand(i).value.facts().rank(); }
  /// The order in which an input costs no Transpose.
  Order order(size_t i) const;
  /// That in which the largest of these inputs, which broadcast together, cost none. It is empty
  /// for the file's order.
  Order common_order(size_t first, size_t end) const;
  /// Throws unless the input is an image with this many axes of space. Returns channels_first.
  Order image_order(size_t i, size_t space_rank = 2) const;

  /// An input's elements as they are, in the file's order or in another.
  Term stored(size_t i, const Order& wanted = {}) const;
  /// The numbers that they stand for. Integers of over 16 bits stand for themselves.
  Term real(size_t i, const Order& wanted = {}) const;
  /// Like real(), for weights and biases, which are dequantised whatever their width. It is absent
  /// if the input is.
  Term weights(size_t i, const Order& wanted = {}) const;
  /// The bias of the product of two inputs, which may be absent.
  Term bias(size_t i, size_t x, size_t weight) const;

  /// An integer input as int64, in its own shape and as a list.
  Term integers(size_t i) const;
  Term integer_list(size_t i) const;
  /// Its elements, whose count must be known, each as a scalar.
  Terms elements(size_t i) const;
  /// Its elements if all are known.
  std::optional<Dims> known(size_t i) const;
  /// These throw unless they are; `role` is "the axis".
  Dims constants(size_t i, std::string_view role) const;
  int64_t constant(size_t i, std::string_view role) const;

  /// Gives real numbers to the variable that an input is the value of.
  void update(size_t i, const Term& numbers) const;
  /// Turns a result into what a tensor holds: a float is quantised, and an integer cast.
  Term as_declared(const Operand& result, const Declared& tensor) const;

 private:
  Term dequantised(size_t i, const Order& wanted) const;

  GraphReader* reader_;
  const schema::Subgraph* subgraph_;
  const schema::Operator* entry_;
  std::string name_;
  Operands inputs_;
};

/// The vocabulary of lowerings, where there is no node to lower.
Lowering vocabulary(Builder& builder);

}  // namespace tenon::core::tflite
