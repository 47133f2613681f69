// What an op's rules are given: the facts of a node's inputs, and its outputs' to fill in.
#pragma once

#include <optional>
#include <span>

#include "core/graph/graph.hpp"

namespace tenon::core {

/// Rules run when a model loads, on facts and on hints, and whenever a plan is made. Only then is
/// every dimension, and every value of a shaping input, sure to be known.
enum class Phase : uint8_t { facts, hints, plan };

/// An axis that may count from the end, as an index below `rank`. Throws if it is out of range.
size_t normalise_axis(int64_t axis, size_t rank);

class RuleContext {
 public:
  RuleContext(const Node& node, std::span<const Facts* const> inputs, std::span<Facts> outputs,
              Phase phase, Broadcaster& broadcaster)
      : node_(&node),
        inputs_(inputs),
        outputs_(outputs),
        phase_(phase),
        broadcaster_(&broadcaster) {}

  /// Read facts through this context, never through the node's values.
  const Node& node() const { return *node_; }
  const Attributes& attributes() const { return node_->attributes; }
  Phase phase() const { return phase_; }

  size_t input_count() const { return inputs_.size(); }
  bool has_input(size_t i) const { return i < inputs_.size() && inputs_[i] != nullptr; }
  /// Throws if it is omitted.
  const Facts& input(size_t i) const;
  DType dtype(size_t i) const { return input(i).dtype; }
  const Shape& shape(size_t i) const { return input(i).shape; }
  size_t rank(size_t i) const { return input(i).rank(); }
  /// Throws unless the input has this rank; `role` names it in the message: "the weight".
  const Shape& shape(size_t i, size_t rank, std::string_view role) const;

  /// See Facts::integers.
  std::optional<Shape> integers(size_t i) const { return input(i).integers(); }
  /// An input's elements if all are known.
  std::optional<Dims> known_integers(size_t i) const;
  std::optional<std::vector<double>> known_reals(size_t i) const;

  /// Throws unless those of these inputs that are present have one dtype.
  void require_same_dtype(std::initializer_list<size_t> inputs) const;
  /// Throws unless the input is omitted or has one of these dtypes.
  void require_dtype(size_t i, std::initializer_list<DType> allowed) const;
  void require_float(size_t i) const;

  Shape broadcast(const Shape& a, const Shape& b) const { return broadcaster_->broadcast(a, b); }
  Dim capped(Dim length, int64_t most) const { return broadcaster_->capped(length, most); }
  /// A dimension that data decides and that is at most `most`.
  Dim bound(Dim most) const { return phase_ == Phase::facts ? Dim::unknown() : most; }

  size_t output_count() const { return outputs_.size(); }
  bool has_output(size_t i) const { return node_->has_output(i); }
  const Facts& output(size_t i) const { return outputs_[i]; }
  /// The elements of all the outputs before this one, whose shapes must be known and final. Asking
  /// for each output in turn takes linear time.
  int64_t elements_before(size_t output);
  /// These ignore an output that the node does not have. One that gets no shape stays unranked.
  void set_dtype(size_t i, DType dtype, Container container = Container::tensor);
  void set_shape(size_t i, Shape shape);
  /// `rank` dimensions of which nothing is known.
  void set_rank(size_t i, size_t rank);
  void set_facts(size_t i, Facts facts);

 private:
  const Node* node_;
  std::span<const Facts* const> inputs_;
  std::span<Facts> outputs_;
  Phase phase_;
  Broadcaster* broadcaster_;
  size_t counted_outputs_ = 0;
  int64_t counted_elements_ = 0;
};

}  // namespace tenon::core
