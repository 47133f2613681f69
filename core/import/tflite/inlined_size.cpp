// Adds up the lengths of fields without reading them: any number of tables may share one.
#include "core/import/tflite/inlined_size.hpp"

#include <map>

#include "core/import/expansion.hpp"
#include "core/import/tflite/declared.hpp"
#include "core/import/tflite/operand.hpp"
#include "core/import/tflite/sparse.hpp"
#include "core/limits/limits.hpp"

namespace tenon::core::tflite {
namespace {

constexpr std::string_view subgraphs = "subgraphs";

/// Of a list or a string that may be absent.
double length(const auto* field) {
  return field == nullptr ? 0 : field->size();
}

double list_bytes(const auto* list) {
  return sizeof(int64_t) * length(list);
}

/// For one use of a tensor. An index that is out of range is reported where it is read.
Expansion measure_use(const schema::Subgraph& subgraph, int64_t index) {
  Expansion size{.bytes = sizeof(Operand)};
  if (index < 0 || static_cast<double>(index) >= length(subgraph.tensors())) return size;
  const schema::Tensor& tensor = table_at(subgraph.tensors(), index, "tensor");
  const schema::Quantisation& quantisation = or_defaults(tensor.quantisation());
  size.names = 1;
  size.bytes += length(tensor.name()) + list_bytes(tensor.open_dims()) +
                list_bytes(quantisation.scales()) + list_bytes(quantisation.zero_points());
  return size;
}

/// Expanding a sparse tensor walks its indices and values, however small the result is.
double sparse_bytes(const File& file, const schema::Tensor& tensor) {
  if (tensor.sparsity() == nullptr) return 0;
  return static_cast<double>(sizeof(int64_t) * count_numbers(*tensor.sparsity()) +
                             file.buffer(tensor.buffer()).size());
}

double option_bytes(const File& file, const schema::Operator& op) {
  const schema::Handle& handle = or_defaults(op.options_as_handle());
  return static_cast<double>(file.custom_name(op).size() + file.custom_options(op).size()) +
         length(handle.container()) + length(handle.name()) +
         list_bytes(or_defaults(op.options_as_new_shape()).values()) +
         list_bytes(or_defaults(op.options_as_squeezed_axes()).values()) +
         list_bytes(or_defaults(op.options_as_boundaries()).values());
}

class SubgraphMeter {
 public:
  explicit SubgraphMeter(const File& file) : file_(&file) {}

  /// `depth` only bounds the recursion, which a subgraph that calls itself would never end.
  const Expansion& measure(int64_t index, size_t depth) {
    check_nesting(depth, subgraphs);
    if (sizes_.contains(index)) return sizes_.at(index);
    const schema::Subgraph& subgraph = file_->subgraph(index);
    Expansion total;
    for (const schema::Tensor* tensor : items(subgraph.tensors())) {
      total.names += 1;
      total.bytes += sizeof(Value) + length(tensor->name()) + sparse_bytes(*file_, *tensor);
    }
    add_uses(subgraph, subgraph.inputs(), total);
    add_uses(subgraph, subgraph.outputs(), total);
    for (const schema::Operator* op : items(subgraph.operators())) {
      add_operator(subgraph, *op, depth, total);
      total.check(subgraphs);
    }
    return sizes_[index] = total;
  }

 private:
  static void add_uses(const schema::Subgraph& subgraph,
                       const flatbuffers::Vector<int32_t>* tensors, Expansion& total) {
    if (tensors == nullptr) return;
    for (const int32_t index : *tensors) total.add(measure_use(subgraph, index), {.count = 1});
  }

  void add_operator(const schema::Subgraph& subgraph, const schema::Operator& op, size_t depth,
                    Expansion& total) {
    total.nodes += 1;
    total.bytes += option_bytes(*file_, op);
    add_uses(subgraph, op.inputs(), total);
    add_uses(subgraph, op.outputs(), total);
    for (const int64_t callee : called_subgraphs(op)) {
      // An operator is called after its first output.
      Copies call = {.count = 1, .depth = 1};
      if (length(op.outputs()) != 0) {
        const Declared first(*file_, subgraph, op.outputs()->Get(0));
        call.prefix_bytes = static_cast<double>(first.name().size());
      }
      total.add(measure(callee, depth + 1), call);
    }
  }

  const File* file_;
  std::map<int64_t, Expansion> sizes_;
};

}  // namespace

Dims called_subgraphs(const schema::Operator& op) {
  if (const auto* branches = op.options_as_branches()) {
    return {branches->if_true(), branches->if_false()};
  }
  if (const auto* loop = op.options_as_loop()) {
    return {loop->condition(), loop->body(), loop->condition()};
  }
  if (const auto* initialiser = op.options_as_initialiser()) return {initialiser->value()};
  if (const auto* composite = op.more_options_as_composite()) return {composite->body()};
  return {};
}

void check_inlined_size(const File& file, const Entry& entry) {
  Expansion total = SubgraphMeter(file).measure(entry.subgraph, 0);
  for (const Ends* ends : {&entry.inputs, &entry.outputs}) {
    for (const auto& [index, name] : *ends) {
      total.add(measure_use(file.subgraph(entry.subgraph), index), {.count = 1});
      total.bytes += static_cast<double>(name.size());
    }
  }
  total.check(subgraphs);
}

}  // namespace tenon::core::tflite
