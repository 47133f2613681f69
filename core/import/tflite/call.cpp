// Hands out an operator's inputs in the order and the type that its converter wants.
#include "core/import/tflite/call.hpp"

#include <tenon/sdk/once.hpp>

#include <algorithm>

#include "core/import/tflite/graph_reader.hpp"

namespace tenon::core::tflite {
namespace {

bool is_wide(DType dtype) {
  return sdk::byte_size(dtype) > 2;
}

/// The same, for a value that is in this order.
Quantisation reordered(Quantisation quantisation, size_t rank, const Order& order) {
  if (quantisation.is_per_tensor() || std::ranges::is_sorted(order)) return quantisation;
  if (quantisation.block_size != 0)
    unsupported("weights with blocks of scales must be a plain matrix");
  quantisation.axis = position_in(order, quantisation.axis - static_cast<int64_t>(rank));
  return quantisation;
}

}  // namespace

Lowering vocabulary(Builder& builder) {
  return {builder, sdk::made_once([] { return Node(); })};
}

Call::Call(Builder& builder, GraphReader& reader, const schema::Subgraph& subgraph,
           const schema::Operator& op, std::string name, Operands inputs)
    : Lowering(vocabulary(builder)),
      reader_(&reader),
      subgraph_(&subgraph),
      entry_(&op),
      name_(std::move(name)),
      inputs_(std::move(inputs)) {}

Call Call::with_operands(Operands inputs) const {
  Call other = *this;
  other.inputs_ = std::move(inputs);
  return other;
}

Bytes Call::custom_options() const {
  return reader_->file().custom_options(*entry_);
}

const Operand& Call::operand(size_t i) const {
  if (!has(i)) invalid("input {} is missing, or is no tensor", i);
  if (inputs_[i].imaginary.present()) unsupported("input {} is complex", i);
  return inputs_[i];
}

Declared Call::declared(size_t i) const {
  operand(i);
  return {reader_->file(), *subgraph_, entry_->inputs()->Get(static_cast<uint32_t>(i))};
}

size_t Call::output_count() const {
  return entry_->outputs() == nullptr ? 0 : entry_->outputs()->size();
}

Declared Call::declared_output(size_t i) const {
  if (i >= output_count()) invalid("output {} is missing", i);
  return {reader_->file(), *subgraph_, entry_->outputs()->Get(static_cast<uint32_t>(i))};
}

Order Call::order(size_t i) const {
  return operand(i).order.empty() ? file_order(rank(i)) : operand(i).order;
}

Order Call::common_order(size_t first, size_t end) const {
  Order best;
  std::tuple<size_t, bool, int64_t, bool> best_claim;
  for (size_t i = first; i < end; ++i) {
    const ValuePtr value = operand(i).value.value();
    if (!value->facts.ranked) return {};
    // Between equals, an image is likely to meet a convolution next, and a sequence a product.
    const bool suits_next = operand(i).order.empty() == (rank(i) < 4);
    const std::tuple claim(rank(i), !value->constant(), product(value->hint.shape).value(),
                           suits_next);
    if (claim <= best_claim) continue;
    best = operand(i).order;
    best_claim = claim;
  }
  return best;
}

Order Call::image_order(size_t i, size_t space_rank) const {
  if (rank(i) != space_rank + 2) {
    invalid("input {} has {} axes but must have {}", i, rank(i), space_rank + 2);
  }
  return channels_first(space_rank + 2);
}

Term Call::stored(size_t i, const Order& wanted) const {
  Operand x = operand(i);
  // Only whole bytes can be rearranged.
  if (sdk::is_narrow(x.value.dtype()) && !(x.order.empty() && std::ranges::is_sorted(wanted))) {
    x.value = op("Cast", {x.value}, {{"to", int{TENON_INT8}}});
  }
  return wanted.empty() ? in_file_order(*this, x) : in_order(*this, x, wanted);
}

Term Call::dequantised(size_t i, const Order& wanted) const {
  const Term x = stored(i, wanted);
  const std::optional<Quantisation> found = declared(i).quantisation();
  if (!found) return x;
  Quantisation quantisation = reordered(*found, declared(i).dims().size(), wanted);
  if (is_wide(x.dtype())) return compute(cast(x, TENON_FLOAT32) * quantisation.scales);
  if (x.dtype() != quantisation.dtype && quantisation.zero_points) {
    quantisation.zero_points = op("Cast", {quantisation.zero_points}, {{"to", x.dtype()}}).value();
  }
  return quantisation.add_dequantise(builder(), x.value());
}

Term Call::real(size_t i, const Order& wanted) const {
  return is_wide(operand(i).value.dtype()) ? stored(i, wanted) : dequantised(i, wanted);
}

Term Call::weights(size_t i, const Order& wanted) const {
  if (!has(i)) return {};
  const Term numbers = dequantised(i, wanted);
  return numbers.dtype() == TENON_FLOAT16 ? op("Cast", {numbers}, {{"to", int{TENON_FLOAT32}}})
                                          : numbers;
}

/// A bias counts the same steps as the sums, whatever scale it declares.
Term Call::bias(size_t i, size_t x, size_t weight) const {
  if (!has(i)) return {};
  const std::optional<Quantisation> first = declared(x).quantisation();
  const std::optional<Quantisation> second = declared(weight).quantisation();
  if (!first || !second || sdk::is_float(operand(i).value.dtype()))
    return reshape(weights(i), {-1});
  return compute(cast(reshape(stored(i), {-1}), TENON_FLOAT32) *
                 (Term(first->scales) * second->scales));
}

Term Call::integers(size_t i) const {
  const Term x = stored(i);
  if (!sdk::is_integer(x.dtype()))
    invalid("input {} is {} but must hold integers", i, dtype_name(x.dtype()));
  const std::optional<Dims> numbers = x.facts().is_small() ? known(i) : std::nullopt;
  if (!numbers) return compute(cast(x, TENON_INT64));
  return make_constant(Tensor::copy_of(TENON_INT64, to_dims(x.facts().shape), numbers->data()));
}

Term Call::integer_list(size_t i) const {
  const Term x = integers(i);
  if (x.facts().ranked && x.facts().rank() == 1) return x;
  return x.facts().constant ? Term(Builder::integers(constants(i, "the list"))) : reshape(x, {-1});
}

Terms Call::elements(size_t i) const {
  const Term all = integer_list(i);
  if (!all.facts().is_small()) unsupported("input {} must be a short list of a known length", i);
  const std::optional<Shape> numbers = all.facts().integers();
  Terms each;
  for (int64_t place = 0; place < all.facts().shape[0].value(); ++place) {
    const Dim number = numbers ? (*numbers)[each.size()] : Dim::unknown();
    each.push_back(number.known() ? Builder::integer(number.value()) : at(all, 0, place));
  }
  return each;
}

std::optional<Dims> Call::known(size_t i) const {
  const std::optional<Shape> numbers = stored(i).facts().integers();
  return numbers && all_known(*numbers) ? std::optional(to_dims(*numbers)) : std::nullopt;
}

Dims Call::constants(size_t i, std::string_view role) const {
  std::optional<Dims> numbers = known(i);
  if (!numbers) unsupported("{} must be constant integers", role);
  return std::move(*numbers);
}

int64_t Call::constant(size_t i, std::string_view role) const {
  const Dims numbers = constants(i, role);
  if (numbers.size() != 1) invalid("{} has {} elements but must have one", role, numbers.size());
  return numbers[0];
}

void Call::update(size_t i, const Term& numbers) const {
  if (operand(i).variable.empty()) invalid("input {} holds its state but is no variable", i);
  const Term shaped = reshape(numbers, {shape(operand(i).value)});
  reader_->variables().write(operand(i).variable, as_declared(shaped, declared(i)).value());
}

Term Call::as_declared(const Operand& result, const Declared& tensor) const {
  const Term x = compute(result.value);
  const DType dtype = tensor.dtype();
  if (x.dtype() == dtype) return x;
  if (sdk::is_integer(x.dtype()) && sdk::is_integer(dtype)) return compute(cast(x, dtype));
  const std::optional<Quantisation> found = tensor.quantisation();
  if (!found || !sdk::is_float(x.dtype())) {
    invalid("it makes {}, but {} is {}", dtype_name(x.dtype()), tensor.describe(),
            dtype_name(dtype));
  }
  const Quantisation quantisation = reordered(*found, tensor.dims().size(), result.order);
  if (is_wide(dtype)) return compute(cast(round(x / quantisation.scales), dtype));
  return quantisation.add_quantise(builder(), x.value());
}

}  // namespace tenon::core::tflite
