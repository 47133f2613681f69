// The C API's quantizer as a Python object.
#pragma once

#include <nanobind/nanobind.h>
#include <tenon/quantize.h>

#include "buffer.hpp"
#include "gil.hpp"

namespace tenon::python {

class NativeQuantizer {
 public:
  NativeQuantizer() {
    tenon_quantizer* made = nullptr;
    check(tenon_quantizer_create(&made));
    handle_.reset(made);
  }

  void set(const nb::bytes& key, const nb::bytes& value) {
    check(tenon_quantizer_set(handle_.get(), key.c_str(), value.c_str()));
  }

  /// The buffer is dense and on the host.
  void set_input(size_t sample, const nb::bytes& name, const Buffer& buffer) {
    const tenon_tensor& tensor = buffer.tensor();
    check(tenon_quantizer_set_input(handle_.get(), sample, name.c_str(), tensor.dtype,
                                    static_cast<size_t>(tensor.rank), tensor.dims,
                                    buffer.address()));
  }

  nb::bytes run(const char* source, const char* target, const tenon_options* options,
                const nb::callable& on_stage) {
    const auto forward = [](void* callable, const char* stage, size_t done, size_t total) {
      call_back([&] { call_python(static_cast<PyObject*>(callable), stage, done, total); });
    };
    check(tenon_quantizer_set_progress(handle_.get(), forward, on_stage.ptr()));
    const char* json = nullptr;
    check_unlocked(
        [&] { return tenon_quantizer_run(handle_.get(), source, target, options, &json); });
    return nb::bytes(json);
  }

 private:
  Handle<tenon_quantizer> handle_{nullptr, tenon_quantizer_destroy};
};

}  // namespace tenon::python
