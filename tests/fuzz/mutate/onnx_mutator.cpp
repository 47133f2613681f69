// Changes an ONNX model's tensors, what it declares of its inputs, and where its nodes stand.
#include <algorithm>
#include <tenon/sdk/dtype.hpp>

#include "mutators.hpp"
#include "onnx_tree.hpp"

namespace tenon::fuzz {
namespace {

Field onnx_text(std::string name, std::string text) {
  return {std::move(name), Field::Kind::text, std::move(text)};
}

Field onnx_integer(std::string name, int64_t number) {
  return {std::move(name), Field::Kind::integer, "", number};
}

Field onnx_list(std::string name, std::vector<Field> items) {
  return {std::move(name), Field::Kind::list, "", 0, 0, std::move(items)};
}

/// What an input's declaration says of the feed's shape.
enum class Shown : uint8_t { all, some, rank, nothing };

Field declare(Field& feed, Shown shown, Dice& dice) {
  std::vector<Field> axes;
  for (const Field& dim : *feed.items("dims")) {
    const bool is_open = shown == Shown::rank || (shown == Shown::some && dice.one_in(2));
    axes.push_back(onnx_table("axes", "Axis", {onnx_integer("size", is_open ? -1 : dim.integer)}));
  }
  Field tensor = onnx_table("tensor", "TensorType", {*feed.find("dtype")});
  if (shown != Shown::nothing) {
    tensor.fields.push_back(onnx_table("shape", "Shape", {onnx_list("axes", std::move(axes))}));
  }
  return onnx_table("inputs", "Port", {*feed.find("name"), onnx_table("type", "Type", {tensor})});
}

class OnnxMutator {
 public:
  OnnxMutator(Field& model, Dice& dice) : model_(&model), dice_(&dice) {}

  void mutate() {
    const size_t choice = dice_->below(20);
    if (choice < 7 || model_->find("graph") == nullptr) return mutate_tree(*model_, *dice_);
    if (choice < 11) return reshape();
    if (choice < 15) return overwrite();
    if (choice < 16) return retype();
    if (choice < 17) return declare_inputs(static_cast<Shown>(dice_->below(4)));
    if (choice < 19) return move_tensor();
    enclose();
  }

 private:
  Field& graph() { return *model_->find("graph"); }

  /// Those that have their bytes, a dtype, and perhaps a name.
  Fields tensors() {
    Fields all = find_tables(*model_, "Tensor");
    std::erase_if(all, [](Field* each) { return !each->find("raw") || !each->find("dtype"); });
    return all;
  }

  static sdk::DTypeInfo dtype_of(Field& tensor) {
    return sdk::dtype_info(static_cast<tenon_dtype>(tensor.find("dtype")->integer));
  }

  void declare_inputs(Shown shown) {
    std::vector<Field>& inputs = *graph().items("inputs");
    inputs.clear();
    for (Field& feed : *model_->items("feeds")) {
      if (!feed.find("name") || !feed.find("dtype")) continue;
      inputs.push_back(declare(feed, dice_->one_in(4) ? Shown::all : shown, *dice_));
    }
  }

  /// After a change of tensors' dimensions or dtypes.
  void reconcile() {
    for (Field* tensor : tensors()) {
      refill(tensor->find("raw")->text, *tensor->items("dims"), dtype_of(*tensor).bits);
    }
    declare_inputs(dice_->one_in(2) ? Shown::all : static_cast<Shown>(dice_->below(4)));
  }

  void reshape() {
    Fields lists;
    for (Field* tensor : tensors()) lists.push_back(tensor->find("dims"));
    mutate_shapes(lists, *dice_);
    reconcile();
  }

  void retype() {
    const Fields all = tensors();
    if (all.empty()) return;
    const int64_t old = dice_->pick(all)->find("dtype")->integer;
    const int64_t dtype =
        dice_->between(TENON_FLOAT32, dice_->one_in(4) ? TENON_INT2 : TENON_UINT64);
    const bool changes_all = !dice_->one_in(4);
    for (Field* tensor : all) {
      int64_t& own = tensor->find("dtype")->integer;
      if (own == old && (changes_all || dice_->one_in(2))) own = dtype;
    }
    reconcile();
  }

  void overwrite() {
    const Fields all = tensors();
    if (all.empty()) return;
    // Short tensors are the likelier to be parameters.
    Field* tensor = dice_->pick(all);
    Field* rival = dice_->pick(all);
    if (rival->find("raw")->text.size() < tensor->find("raw")->text.size()) tensor = rival;
    const sdk::DTypeInfo info = dtype_of(*tensor);
    mutate_elements(tensor->find("raw")->text, (info.bits + 7) / 8, info.is_float, *dice_);
  }

  /// Makes constants of inputs, or the reverse.
  void move_tensor() {
    std::vector<Field>* from = model_->items("feeds");
    std::vector<Field>* to = graph().items("initializers");
    if (dice_->one_in(3)) std::swap(from, to);
    // The last are the weights.
    for (size_t count = 1 + dice_->below(from->size() + 1); count > 0 && !from->empty(); --count) {
      to->push_back(std::move(from->back()));
      from->pop_back();
    }
    reconcile();
  }

  /// Moves the nodes into both branches of an If, where their rules are applied leniently.
  void enclose() {
    const std::string condition = "condition" + std::to_string(dice_->below(1000));
    const Field body = onnx_table("g", "Graph", {*graph().find("nodes"), *graph().find("outputs")});
    std::vector<Field> results;
    for (Field& output : *graph().items("outputs")) {
      if (Field* name = output.find("name"))
        results.push_back(onnx_text("results", name->text += "'"));
    }
    std::vector<Field> branches;
    for (const char* key : {"then_branch", "else_branch"}) {
      branches.push_back(onnx_table("attributes", "Attribute", {onnx_text("key", key), body}));
    }
    *graph().items("nodes") = {onnx_table(
        "nodes", "Node",
        {onnx_text("op", "If"), onnx_list("operands", {onnx_text("operands", condition)}),
         onnx_list("results", results), onnx_list("attributes", branches)})};
    Field feed = onnx_table("feeds", "Tensor",
                            {onnx_text("name", condition),
                             onnx_integer("dtype", TENON_BOOL),
                             {"raw", Field::Kind::bytes, "\1"}});
    graph().items("inputs")->push_back(declare(feed, Shown::all, *dice_));
    model_->items("feeds")->insert(model_->items("feeds")->begin(), std::move(feed));
  }

  Field* model_;
  Dice* dice_;
};

}  // namespace

bool mutate_onnx(std::string& file, std::string_view donor, Dice& dice) {
  std::optional<Field> model = parse_onnx(file);
  std::optional<Field> other = parse_onnx(donor);
  if (!model || !other) return false;
  donor.empty() ? OnnxMutator(*model, dice).mutate() : graft(*model, *other, dice);
  file = write_onnx(*model);
  return true;
}

}  // namespace tenon::fuzz
