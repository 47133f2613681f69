// Sequences and optionals, and the table of host steps.
#include "core/runtime/host_steps.hpp"

#include <tenon/sdk/tensor.hpp>

#include <algorithm>
#include <cstring>

#include "core/limits/limits.hpp"
#include "core/ops/infer.hpp"
#include "core/ops/op.hpp"
#include "core/runtime/collection.hpp"

namespace tenon::core {
namespace {

template <class... Arguments>
[[noreturn]] void misfit(fmt::format_string<const Arguments&...> format,
                         const Arguments&... arguments) {
  fail(TENON_ERROR_INVALID_INPUT, format, arguments...);
}

TensorPtr copy_input(const HostStep& call, size_t i) {
  return Tensor::copy_of(call.input_facts(i).dtype, call.input(i).dims, call.input(i).data);
}

std::span<const TensorPtr> sequence(const HostStep& call) {
  return call.input(0).collection->items();
}

void give(const HostStep& call, Collection collection) {
  call.output(0).collection = std::make_shared<const Collection>(std::move(collection));
}

void give(const HostStep& call, const Tensor& tensor) {
  Binding& output = call.output(0);
  output.data = tensor.data();
  output.dims = tensor.dims();
  keep_copy(output, tensor.dtype(), call.output_cell(0));
}

void give(const HostStep& call, DType dtype, int64_t number) {
  give(call, *Tensor::of_integers(dtype, {}, {&number, 1}));
}

/// Input `i` as an index into a sequence, where `past_end` more places follow its last tensor. An
/// omitted one is the last place.
ptrdiff_t position(const HostStep& call, size_t i, int64_t past_end) {
  const int64_t size = std::ssize(sequence(call));
  const int64_t given = call.has_input(i)
                            ? read_single(call.input(i), call.input_facts(i).dtype, "the position")
                            : size + past_end - 1;
  if (given < -size || given >= size + past_end) {
    misfit("position {} is out of range for a sequence of {}", given, size);
  }
  return given < 0 ? given + size : given;
}

void construct(const HostStep& call) {
  std::vector<TensorPtr> items;
  for (size_t i = 0; i < call.step->inputs.size(); ++i) items.push_back(copy_input(call, i));
  give(call, Collection(std::move(items)));
}

void insert(const HostStep& call) {
  give(call, call.input(0).collection->with(position(call, 2, 1), copy_input(call, 1)));
}

void erase(const HostStep& call) {
  give(call, call.input(0).collection->without(position(call, 1, 0)));
}

void at(const HostStep& call) {
  give(call, **(sequence(call).begin() + position(call, 1, 0)));
}

void length(const HostStep& call) {
  give(call, TENON_INT64, std::ssize(sequence(call)));
}

Dims split_sizes(const HostStep& call, int64_t total) {
  const int64_t one = 1;
  const TensorPtr split =
      call.has_input(1) ? copy_input(call, 1) : Tensor::copy_of(TENON_INT64, {}, &one);
  Dims sizes;
  if (split->dims().empty()) {
    const int64_t most = split->integer(0);
    if (most <= 0) misfit("the size of a piece is {} but must be positive", most);
    check_memory(static_cast<size_t>(total / most) * Charge::overhead);
    for (int64_t left = total; left > 0; left -= most) sizes.push_back(std::min(left, most));
    return sizes;
  }
  int64_t left = total;
  for (size_t i = 0; i < split->count() && left >= 0; ++i) {
    const int64_t size = sizes.emplace_back(split->integer(i));
    left = size < 0 ? -1 : left - size;
  }
  if (left != 0) misfit("the pieces' sizes do not add up to the axis, which has {}", total);
  return sizes;
}

/// Copies `rows` runs of `bytes` each.
void copy_rows(const std::byte* source, size_t source_pitch, std::byte* target, size_t target_pitch,
               int64_t rows, size_t bytes) {
  for (size_t row = 0; row < static_cast<size_t>(rows) && bytes != 0; ++row) {
    std::memcpy(target + row * target_pitch, source + row * source_pitch, bytes);
  }
}

void split(const HostStep& call) {
  const Attributes& attributes = call.step->node.attributes;
  const Binding& whole = call.input(0);
  const DType dtype = call.input_facts(0).dtype;
  const size_t axis = normalise_axis(attributes.integer("axis"), whole.dims.size());
  const sdk::AroundAxis around(whole.dims, static_cast<int64_t>(axis));
  const size_t slice_bytes = sdk::byte_size(dtype, static_cast<size_t>(around.inner));

  std::vector<TensorPtr> items;
  size_t offset = 0;
  for (const int64_t size : split_sizes(call, around.size)) {
    Dims dims = whole.dims;
    dims[axis] = size;
    if (!call.has_input(1) && !attributes.flag("keepdims")) {
      dims.erase(dims.begin() + static_cast<ptrdiff_t>(axis));
    }
    const auto piece = Tensor::allocate(dtype, std::move(dims));
    const size_t bytes = slice_bytes * static_cast<size_t>(size);
    copy_rows(whole.data + offset, slice_bytes * static_cast<size_t>(around.size), piece->data(),
              bytes, around.outer, bytes);
    offset += bytes;
    items.push_back(piece);
  }
  give(call, Collection(std::move(items)));
}

/// The shapes of a sequence's tensors as they are joined: with the new axis, if there is one.
std::vector<Dims> piece_shapes(std::span<const TensorPtr> items, size_t axis, bool new_axis) {
  std::vector<Dims> shapes;
  for (const TensorPtr& item : items) {
    Dims dims = item->dims();
    const bool same_rank = dims.size() == items[0]->dims().size();
    if (new_axis && same_rank) dims.insert(dims.begin() + static_cast<ptrdiff_t>(axis), 1);
    Dims expected = shapes.empty() ? dims : shapes[0];
    if (same_rank) expected[axis] = dims[axis];
    if (!same_rank || dims != expected) {
      misfit("the shapes {} and {} cannot be joined on axis {}",
             to_string(to_shape(items[0]->dims())), to_string(to_shape(item->dims())), axis);
    }
    shapes.push_back(std::move(dims));
  }
  return shapes;
}

void concatenate(const HostStep& call) {
  const Attributes& attributes = call.step->node.attributes;
  const std::span<const TensorPtr> items = sequence(call);
  if (items.empty()) misfit("the sequence is empty");
  const bool new_axis = attributes.flag("new_axis");
  const size_t rank = items[0]->dims().size() + (new_axis ? 1 : 0);
  check_rank(rank);
  const size_t axis = normalise_axis(attributes.integer("axis"), rank);
  const std::vector<Dims> shapes = piece_shapes(items, axis, new_axis);

  Dims dims = shapes[0];
  for (size_t i = 1; i < shapes.size(); ++i)
    dims[axis] = (Dim(dims[axis]) + shapes[i][axis]).value();
  const auto whole = Tensor::allocate(items[0]->dtype(), dims);
  const sdk::AroundAxis around(dims, static_cast<int64_t>(axis));
  const size_t slice_bytes = sdk::byte_size(whole->dtype(), static_cast<size_t>(around.inner));
  size_t offset = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    const size_t bytes = slice_bytes * static_cast<size_t>(shapes[i][axis]);
    copy_rows(items[i]->data(), bytes, whole->data() + offset,
              slice_bytes * static_cast<size_t>(around.size), around.outer, bytes);
    offset += bytes;
  }
  give(call, *whole);
}

void fail_as_misfit(const HostStep& call) {
  blame_inputs(call.step->node, *call.step->node.misfit);
}

void wrap(const HostStep& call) {
  if (!call.has_input(0)) return call.output(0).collection.reset();
  call.input_facts(0).container == Container::tensor ? construct(call) : pass_collection(call);
}

void unwrap(const HostStep& call) {
  if (!call.input(0).collection) misfit("the optional holds nothing");
  if (call.output_facts(0).container != Container::tensor) return pass_collection(call);
  give(call, *sequence(call)[0]);
}

void is_present(const HostStep& call) {
  give(call, TENON_BOOL, call.input(0).collection ? 1 : 0);
}

}  // namespace

HostFunction find_host_step(std::string_view op) {
  const std::initializer_list<std::pair<std::string_view, HostFunction>> functions = {
      {"ConcatFromSequence", concatenate},
      {"IsPresent", is_present},
      {"Loop", run_loop},
      {"Misfit", fail_as_misfit},
      {"Optional", wrap},
      {"SequenceAt", at},
      {"SequenceConstruct", construct},
      {"SequenceEmpty", construct},
      {"SequenceErase", erase},
      {"SequenceInsert", insert},
      {"SequenceLength", length},
      {"SplitToSequence", split},
      {"Unwrap", unwrap}};
  for (const auto& [name, function] : functions) {
    if (name == op) return function;
  }
  fail(TENON_ERROR_INTERNAL, "the core cannot run {}", op);
}

void pass_collection(const HostStep& call) {
  call.output(0).collection = call.input(0).collection;
}

void keep_copy(Binding& binding, DType dtype, Cell& cell) {
  const size_t bytes = checked_byte_size(dtype, binding.dims);
  cell.memory.reserve(bytes);
  std::copy_n(binding.data, bytes, cell.memory.data());
  binding.data = cell.memory.data();
  binding.owner = &cell;
}

int64_t read_single(const Binding& binding, DType dtype, std::string_view role) {
  const int64_t count = sdk::product(binding.dims);
  if (count != 1) misfit("{} has {} elements, not one", role, count);
  const tenon_tensor view{.memory = const_cast<std::byte*>(binding.data), .dtype = dtype};
  return sdk::Tensor(view).read<int64_t>(0);
}

}  // namespace tenon::core
