// Changes a TFLite model's tensors together with their buffers.
#include <array>

#include "flat_tree.hpp"
#include "mutators.hpp"

namespace tenon::fuzz {
namespace {

/// By the schema's Type.
constexpr std::array<size_t, 23> tflite_bits = {32, 16, 32, 8,  64, 8, 8,  16, 64, 8, 64, 64,
                                                64, 8,  8,  32, 16, 4, 16, 2,  4,  8, 8};

struct TfliteConstant {
  std::string* bytes;
  std::vector<Field>* dims;
  size_t type;
};

std::vector<TfliteConstant> find_constants(Field& model) {
  std::vector<TfliteConstant> constants;
  std::vector<Field>* buffers = model.items("buffers");
  for (Field* tensor : find_tables(model, "Tensor")) {
    if (!tensor->find("buffer") || !tensor->find("type")) continue;
    const auto buffer = static_cast<size_t>(tensor->find("buffer")->integer);
    const auto type = static_cast<size_t>(tensor->find("type")->integer);
    if (buffers == nullptr || buffer >= buffers->size() || type >= tflite_bits.size()) continue;
    Field* data = (*buffers)[buffer].find("data");
    if (data && tensor->find("dims"))
      constants.push_back({&data->text, tensor->items("dims"), type});
  }
  return constants;
}

void change_tflite_tensors(Field& model, Dice& dice) {
  const Fields tensors = find_tables(model, "Tensor");
  if (tensors.empty()) return;
  if (dice.one_in(6)) {
    const int64_t old = dice.pick(tensors)->find("type")->integer;
    const int64_t type = dice.between(0, tflite_bits.size() - 1);
    for (Field* tensor : tensors) {
      if (tensor->find("type")->integer == old) tensor->find("type")->integer = type;
    }
  } else {
    mutate_shapes(find_all(model,
                           [](const Field& field) {
                             return field.kind == Field::Kind::list && field.name.ends_with("dims");
                           }),
                  dice);
  }
  for (const auto& [bytes, dims, type] : find_constants(model))
    refill(*bytes, *dims, tflite_bits[type]);
}

void change_tflite_model(Field& model, Dice& dice) {
  const std::vector<TfliteConstant> constants = find_constants(model);
  if (dice.one_in(4)) return change_tflite_tensors(model, dice);
  if (!constants.empty() && dice.one_in(4)) {
    const TfliteConstant& constant = dice.pick(constants);
    return mutate_elements(*constant.bytes, (tflite_bits[constant.type] + 7) / 8,
                           constant.type == 0, dice);
  }
  const Fields operators = find_tables(model, "Operator");
  mutate_tree(!operators.empty() && dice.one_in(2) ? *dice.pick(operators) : model, dice);
}

}  // namespace

bool mutate_tflite(std::string& file, std::string_view donor, Dice& dice) {
  static const FlatSchema schema("core/import/tflite/tflite.fbs");
  std::optional<Field> model = schema.parse(file);
  if (!model) return false;
  std::optional<Field> other = schema.parse(donor);
  other ? graft(*model, *other, dice) : change_tflite_model(*model, dice);
  file = schema.write(*model);
  return true;
}

}  // namespace tenon::fuzz
