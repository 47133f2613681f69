// Spells a node out as words, and hashes them.
#include "core/store/fingerprint.hpp"

#include <bit>
#include <unordered_map>

#include "core/ops/op.hpp"
#include "core/ops/quantisation.hpp"
#include "core/system/checksum.hpp"

namespace tenon::core {
namespace {

/// Each list is preceded by its length, so different nodes never spell the same.
class Spelling {
 public:
  explicit Spelling(std::span<const std::byte> file) : file_(file) {}

  uint64_t hash() const { return checksum(std::as_bytes(std::span(words_))); }

  void add(const Node& node) {
    add(node.op->name);
    add_list(node.attributes);
    add_list(node.expression);
    add_list(node.inputs);
    add_list(node.outputs);
    add(node.quantised != nullptr);
    if (node.quantised) {
      add_list(node.quantised->inputs);
      add(node.quantised->output);
    }
    add(node.bodies.size());
    for (const Graph& body : node.bodies) add_list(body.nodes);
  }

 private:
  void add(std::integral auto number) { words_.push_back(static_cast<uint64_t>(number)); }
  void add(double number) { add(std::bit_cast<uint64_t>(number)); }
  void add(const std::string& text) { add(checksum(std::as_bytes(std::span(text)))); }
  void add(Dim dim) { add(dim.value_or(TENON_UNKNOWN)); }

  template <class List>
  void add_list(const List& list) {
    add(std::distance(std::begin(list), std::end(list)));
    for (const auto& item : list) add(item);
  }

  void add(const Attribute& attribute) {
    add(attribute.name);
    add_list(attribute.integers);
    add_list(attribute.reals);
    add_list(attribute.strings);
    add(attribute.tensor);
  }

  void add(const tenon_instruction& instruction) {
    add(instruction.opcode);
    add(instruction.dtype);
    add_list(instruction.arguments);
    add(std::bit_cast<uint64_t>(instruction.immediate));
  }

  void add(const std::optional<Quantisation>& quantisation) {
    add(quantisation.has_value());
    if (!quantisation) return;
    add(quantisation->scales);
    add(quantisation->zero_points);
    add(quantisation->axis);
    add(quantisation->block_size);
  }

  /// A value that appears again is only its number, which also tells how parts are connected.
  void add(const ValuePtr& value) {
    const auto [entry, is_new] = numbers_.try_emplace(value.get(), numbers_.size());
    add(value ? entry->second : SIZE_MAX);
    if (!value || !is_new) return;
    add(value->dtype());
    add(format_name(value->format));  // the number of a plugin's own holds for one process
    add(value->facts.ranked);
    add_list(value->facts.shape);
    add(value->constant());
  }

  void add(const TensorPtr& tensor) {
    add(tensor ? tensor->dtype() : TENON_DTYPE_ANY);
    if (!tensor) return;
    add_list(tensor->dims());
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(tensor->data()) - reinterpret_cast<uintptr_t>(file_.data());
    add(offset < file_.size());
    add(offset < file_.size() ? offset : checksum({tensor->data(), tensor->byte_size()}));
  }

  std::span<const std::byte> file_;
  std::vector<uint64_t> words_;
  std::unordered_map<const Value*, size_t> numbers_;
};

}  // namespace

uint64_t fingerprint(const Node& node, std::span<const std::byte> file) {
  Spelling spelling(file);
  spelling.add(node);
  return spelling.hash();
}

}  // namespace tenon::core
