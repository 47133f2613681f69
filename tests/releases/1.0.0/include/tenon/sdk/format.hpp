// Turns a class into a backend's own format; tenon_format_definition says what each part must do.
//
//   struct Layout {
//     static size_t byte_size(tenon_dtype, Dims);
//     static void pack(const Tensor& plain, const Tensor& packed);
//     static void unpack(const Tensor& packed, const Tensor& plain);
//     static void convert(RunContext&);   // optional
//   };
//
// Tensor::elements does not know such a format: kernels start from Tensor::bytes or Tensor::data.
#pragma once

#include <tenon/ext/format.h>
#include <tenon/sdk/backend.hpp>

namespace tenon::sdk {
namespace detail {

template <class Layout>
struct FormatThunks {
  static size_t byte_size(void* /*user_data*/, tenon_dtype dtype, int32_t rank,
                          const int64_t* dims) {
    size_t size = 0;  // which the host reports
    tenon_error ignored;
    guard(&ignored, [&] { size = Layout::byte_size(dtype, {dims, static_cast<size_t>(rank)}); });
    return size;
  }

  static tenon_status pack(void* /*user_data*/, const tenon_tensor* plain,
                           const tenon_tensor* packed, tenon_error* error) {
    return guard(error, [&] { Layout::pack(Tensor(*plain), Tensor(*packed)); });
  }

  static tenon_status unpack(void* /*user_data*/, const tenon_tensor* packed,
                             const tenon_tensor* plain, tenon_error* error) {
    return guard(error, [&] { Layout::unpack(Tensor(*packed), Tensor(*plain)); });
  }

  static tenon_status convert(void* /*user_data*/, const tenon_run_context* raw,
                              tenon_error* error) {
    RunContext context(*raw);
    return guard(error, [&] { Layout::convert(context); });
  }
};

}  // namespace detail

/// Returns the format's number, to register kernels for and to name in offers.
template <class Layout>
tenon_format add_format(const Backend& backend, const char* name) {
  using Thunks = detail::FormatThunks<Layout>;
  tenon_format_definition definition{};
  definition.struct_size = sizeof definition;
  definition.name = name;
  definition.byte_size = Thunks::byte_size;
  definition.pack = Thunks::pack;
  definition.unpack = Thunks::unpack;
  if constexpr (requires { &Layout::convert; }) definition.convert = Thunks::convert;

  const tenon_host& host = backend.host();
  const auto* formats =
      static_cast<const tenon_formats*>(host.extension(&host, TENON_EXTENSION_FORMAT));
  if (formats == nullptr) fail(TENON_ERROR_UNSUPPORTED, "the host has no " TENON_EXTENSION_FORMAT);
  tenon_format format = TENON_FORMAT_PLAIN;
  formats->add(&host, backend.name().c_str(), &definition, &format);
  return format;
}

}  // namespace tenon::sdk
