// The operators that make a tensor from little more than a shape.
#include "core/import/tflite/ops/converters.hpp"

namespace tenon::core::tflite {
namespace {

Operands fill(const Call& call) {
  return {call.expand(call.scalar(call.stored(1), "the value"), {call.integer_list(0)})};
}

Operands zeros_like(const Call& call) {
  const Operand& x = call.operand(0);
  return {{call.fill(x.value.dtype(), 0, {call.shape(x.value)}), x.order}};
}

Operands range(const Call& call) {
  return {call.op(
      "Range", {call.scalar(call.stored(0), "the start"), call.scalar(call.stored(1), "the limit"),
                call.scalar(call.stored(2), "the step")})};
}

/// Two seeds of 0 are none.
Attributes seeded(const Call& call, Attributes attributes) {
  const schema::Seeds& seeds = or_defaults(call.entry().options_as_seeds());
  if (seeds.first() == 0 && seeds.second() == 0) return attributes;
  constexpr uint64_t prime = 1'000'003;
  const uint64_t mixed =
      static_cast<uint64_t>(seeds.first()) * prime + static_cast<uint64_t>(seeds.second());
  attributes.set({"seed", static_cast<double>(mixed % (uint64_t{1} << 24))});
  return attributes;
}

Converter random(const char* kind) {
  return [kind](const Call& call) -> Operands {
    return {call.op("Random", {call.integer_list(0)}, seeded(call, {{"kind", kind}}))};
  };
}

Operands multinomial(const Call& call) {
  return {call.op("Multinomial", {call.real(0)},
                  seeded(call, {{"sample_size", call.constant(1, "the count of samples")}}))};
}

}  // namespace

void add_generators(Converters& table) {
  table["FILL"] = fill;
  table["MULTINOMIAL"] = multinomial;
  table["RANDOM_STANDARD_NORMAL"] = random("normal");
  table["RANDOM_UNIFORM"] = random("uniform");
  table["RANGE"] = range;
  table["ZEROS_LIKE"] = zeros_like;
}

}  // namespace tenon::core::tflite
