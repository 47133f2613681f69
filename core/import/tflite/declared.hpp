// What the file declares of one tensor: its name, type, quantisation and any elements.
#pragma once

#include "core/import/tflite/file.hpp"
#include "core/ops/quantisation.hpp"

namespace tenon::core::tflite {

class Declared {
 public:
  Declared(const File& file, const schema::Subgraph& subgraph, int64_t index);

  int64_t index() const { return index_; }
  /// As the file has it: it may be empty, or another tensor's too.
  std::string_view name() const { return text(tensor_->name()); }
  /// `tensor 7 ("conv/weights")`
  std::string describe() const;

  bool is_complex() const { return tensor_->type() == schema::Type_COMPLEX64; }
  bool is_handle() const { return tensor_->type() == schema::Type_RESOURCE; }
  /// The operator that reads it keeps its state there.
  bool is_variable() const { return tensor_->is_variable(); }

  /// For complex numbers, that of each part. Throws if Tenon has no such type.
  DType dtype() const;
  /// At the shapes for which the model was converted.
  Dims dims() const;
  /// With TENON_UNKNOWN for each dimension that may change.
  Dims open_dims() const;

  /// Null if it has none. Sparse ones are expanded.
  TensorPtr elements() const;
  /// Nothing unless it holds integers and has a scale.
  std::optional<Quantisation> quantisation() const;

 private:
  Quantisation block_quantisation(const schema::Blocks& blocks) const;

  const File* file_;
  const schema::Subgraph* subgraph_;
  const schema::Tensor* tensor_;
  int64_t index_;
};

}  // namespace tenon::core::tflite
