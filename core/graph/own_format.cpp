// Numbers backends' formats, and calls their functions.
#include "core/graph/own_format.hpp"

#include <tenon/sdk/tensor.hpp>

#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "core/error.hpp"

namespace tenon::core {
namespace {

/// The first number after the blocked formats.
constexpr tenon_format first_own_format = 0x20000;

/// Runs look formats up, so there is no lock: an entry is written once.
std::array<std::atomic<const OwnFormat*>, 1024> own_formats;

}  // namespace

OwnFormat::OwnFormat(tenon_format number, std::string name, const tenon_format_definition& abi)
    : number_(number), name_(std::move(name)), abi_(abi) {
  abi_.name = nullptr;
}

const OwnFormat& OwnFormat::add(std::string name, const tenon_format_definition& abi) {
  static std::atomic<size_t> count = 0;
  const size_t index = count++;
  if (index >= own_formats.size()) {
    fail(TENON_ERROR_PLUGIN, "plugins may define at most {} formats", own_formats.size());
  }
  const auto number = first_own_format + static_cast<tenon_format>(index);
  return *(own_formats[index] = new OwnFormat(number, std::move(name), abi));
}

const OwnFormat* OwnFormat::find(tenon_format format) {
  if (format < first_own_format) return nullptr;
  const auto index = static_cast<size_t>(format - first_own_format);
  return index < own_formats.size() ? own_formats[index].load() : nullptr;
}

size_t OwnFormat::byte_size(tenon_dtype dtype, std::span<const int64_t> dims) const {
  constexpr size_t most_bytes = size_t{1} << 52;  // so that no sum of sizes overflows
  if (sdk::product(dims) == 0) return 0;
  const size_t size =
      abi_.byte_size(abi_.user_data, dtype, static_cast<int32_t>(dims.size()), dims.data());
  if (size == 0 || size > most_bytes) {
    fail(TENON_ERROR_PLUGIN, "the format {} gives a size of {} bytes for {} elements of {}", name_,
         size, sdk::product(dims), sdk::dtype_name(dtype));
  }
  return size;
}

tenon_status OwnFormat::call(const tenon_tensor& source, const tenon_tensor& target,
                             tenon_error* error) const {
  const auto function = target.format == number_ ? abi_.pack : abi_.unpack;
  return function(abi_.user_data, &source, &target, error);
}

void OwnFormat::convert(const tenon_tensor& source, const tenon_tensor& target) const {
  tenon_error error{};
  if (sdk::Tensor(source).count() == 0 || call(source, target, &error) == TENON_OK) return;
  fail(TENON_ERROR_PLUGIN, "the format {} failed to convert: {}", name_,
       std::string_view(error.message, strnlen(error.message, sizeof error.message)));
}

tenon_creator OwnFormat::converter() const {
  const auto run = [](const void* kernel, const void* /*state*/, const tenon_run_context* context,
                      tenon_error* error) {
    const auto& self = *static_cast<const OwnFormat*>(kernel);
    return self.has_kernel() ? self.abi_.convert(self.abi_.user_data, context, error)
                             : self.call(*context->inputs[0], *context->outputs[0], error);
  };
  return {.struct_size = sizeof(tenon_creator),
          .format = number_,
          .user_data = const_cast<OwnFormat*>(this),
          .run = run};
}

}  // namespace tenon::core
