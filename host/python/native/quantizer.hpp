// The C API's quantizer as a Python object.
#pragma once

#include <nanobind/nanobind.h>
#include <tenon/quantize.h>

#include <exception>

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
    Follower follower{on_stage, nullptr};
    check(tenon_quantizer_set_progress(handle_.get(), Follower::tell, &follower));
    const char* json = nullptr;
    const tenon_status status = call_unlocked(
        [&] { return tenon_quantizer_run(handle_.get(), source, target, options, &json); });
    if (follower.raised) std::rethrow_exception(follower.raised);
    check(status);
    return nb::bytes(json);
  }

 private:
  /// What its callable raises, a KeyboardInterrupt too, stops the run.
  struct Follower {
    static int tell(void* self, const char* stage, size_t done, size_t total) {
      Follower& follower = *static_cast<Follower*>(self);
      call_back([&] {
        try {
          call_python(follower.callable, stage, done, total);
        } catch (const nb::python_error&) {
          follower.raised = std::current_exception();
        }
      });
      return follower.raised ? 1 : 0;
    }

    nb::handle callable;
    std::exception_ptr raised;
  };

  Handle<tenon_quantizer> handle_{nullptr, tenon_quantizer_destroy};
};

}  // namespace tenon::python
