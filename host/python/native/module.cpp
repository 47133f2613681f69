// tenon._native: the C API's handles as Python objects. _native.pyi describes each call, and the
// package's Python files hold all the rest.
#include <nanobind/nanobind.h>
#include <tenon/tenon.hpp>

#include <cstddef>
#include <exception>
#include <span>
#include <utility>

#include "buffer.hpp"
#include "gil.hpp"
#include "quantizer.hpp"
#include "reports.hpp"

namespace tenon::python {
namespace {

using namespace nb::literals;

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("tenon._errors").attr("Error");
    const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "replace");
    PyErr_SetObject(type.ptr(), type(error.status(), message).ptr());
  }
}

struct NativeOptions {
  NativeOptions() {
    tenon_options* made = nullptr;
    check(tenon_options_create(&made));
    handle.reset(made);
  }

  void set_log(nb::callable function) {
    log = std::move(function);
    const auto forward = [](void* callable, tenon_log_level level, const char* text) {
      call_back([&] { call_python(static_cast<PyObject*>(callable), level, report(text)); });
    };
    check(tenon_options_set_log(handle.get(), forward, log.ptr()));
  }

  void set_progress(nb::callable function) {
    progress = std::move(function);
    const auto forward = [](void* callable, size_t done, size_t total) {
      call_back([&] { call_python(static_cast<PyObject*>(callable), done, total); });
    };
    check(tenon_options_set_progress(handle.get(), forward, progress.ptr()));
  }

  nb::object log;
  nb::object progress;
  Handle<tenon_options> handle{nullptr, tenon_options_destroy};
};

void convert_file(const nb::bytes& source, const nb::bytes& target, const NativeOptions& options,
                  bool prepare) {
  const char* from = source.c_str();
  const char* to = target.c_str();
  check_unlocked([&] {
    return tenon_convert(from, to, options.handle.get(), prepare ? TENON_CONVERT_PREPARE : 0);
  });
}

struct NativeModel {
  NativeModel(const nb::bytes& source, bool is_path, nb::pointer_and_handle<NativeOptions> given)
      : options(nb::borrow(given.h)) {
    const tenon_options* wishes = given.p->handle.get();
    const char* bytes = source.c_str();
    const size_t size = source.size();
    tenon_model* made = nullptr;
    check_unlocked([&] {
      return is_path ? tenon_model_load(bytes, wishes, &made)
                     : tenon_model_load_bytes(bytes, size, wishes, &made);
    });
    handle.reset(made);
  }

  template <auto getter>
  nb::list list() const {
    nb::list reports;
    while (const auto* item = getter(handle.get(), reports.size())) reports.append(report(item));
    return reports;
  }

  nb::object steps() const {
    const tenon_step* const* all = nullptr;
    size_t count = 0;
    check_unlocked([&] { return tenon_model_steps(handle.get(), &all, &count); });
    return report_each(all, count);
  }

  nb::object options;  // holds the functions that the model calls back
  Handle<tenon_model> handle{nullptr, tenon_model_destroy};
};

class NativeSession {
 public:
  explicit NativeSession(nb::pointer_and_handle<NativeModel> model)
      : model_(nb::borrow(model.h)), model_handle_(model.p->handle.get()) {
    tenon_session* made = nullptr;
    check(tenon_session_create(model_handle_, &made));
    handle_.reset(made);
  }

  void set_input(const nb::bytes& name, const Buffer& buffer) {
    const tenon_tensor& tensor = buffer.tensor();
    check(buffer.is_on_host() ? tenon_session_set_input(idle(), name.c_str(), tensor.dtype,
                                                        static_cast<size_t>(tensor.rank),
                                                        tensor.dims, buffer.address())
                              : tenon_session_set_device_input(idle(), name.c_str(), &tensor));
  }

  void set_output(size_t index, const Buffer* buffer) {
    if (buffer == nullptr) return check(tenon_session_set_output(idle(), index, nullptr, 0));
    const tenon_tensor& tensor = buffer->tensor();
    const size_t size = buffer->size_bytes();
    // An empty tensor may have a null address, which would give the output back to the session.
    static std::max_align_t nowhere;
    void* memory = tensor.memory != nullptr ? buffer->address() : static_cast<void*>(&nowhere);
    if (buffer->is_on_host()) return check(tenon_session_set_output(idle(), index, memory, size));
    if (tensor.memory == nullptr) {
      sdk::fail(TENON_ERROR_INVALID_INPUT, "output ", index, ": its buffer has no memory");
    }
    check(tenon_session_set_device_output(idle(), index, tensor.memory, tensor.offset, size));
  }

  void set_stream(const nb::bytes& backend, uintptr_t stream) {
    check(tenon_session_set_stream(idle(), backend.c_str(), reinterpret_cast<void*>(stream)));
  }

  void set_callbacks(nb::object before, nb::object after) {
    check(tenon_session_set_callbacks(
        idle(), before.is_none() ? nullptr : forward<&NativeSession::before_>,
        after.is_none() ? nullptr : forward<&NativeSession::after_>, this));
    before_ = std::move(before);
    after_ = std::move(after);
  }

  /// A call that works while other Python threads go on.
  template <auto call>
  void work() {
    tenon_session* session = idle();
    is_working_ = true;
    const tenon_status status = call_unlocked([&] { return call(session); });
    is_working_ = false;
    check(status);
  }

  /// A call that any thread may make at any time.
  template <auto call>
  void signal() {
    call(handle_.get());
  }

  Buffer take_output(size_t index) {
    tenon_tensor* tensor = nullptr;
    check(tenon_session_take_output(idle(), index, &tensor));
    const tenon_port& port = *tenon_model_output(model_handle_, index);
    if (tensor->on_device == nullptr) return {tensor, host, nb::none()};
    return {tensor, {port.dlpack_type, port.dlpack_id}, model_};
  }

  Buffer lent_output(size_t index, nb::pointer_and_handle<Buffer> lent) {
    const tenon_tensor* tensor = tenon_session_output(idle(), index);
    if (tensor == nullptr) sdk::fail(TENON_ERROR_INVALID_ARGUMENT, "there is no output ", index);
    return {*tensor, lent.p->device(), nb::make_tuple(lent.h, model_)};
  }

  void set_state(const nb::bytes& name, const Buffer& buffer) {
    const tenon_tensor& tensor = buffer.tensor();
    check(tenon_session_set_state(idle(), name.c_str(), tensor.dtype,
                                  static_cast<size_t>(tensor.rank), tensor.dims, buffer.address()));
  }

  nb::object state(const nb::bytes& name) {
    const tenon_tensor* tensor = nullptr;
    check(tenon_session_state(idle(), name.c_str(), &tensor));
    return tensor != nullptr ? nb::cast(Buffer(*tensor, host, nb::none())) : nb::none();
  }

  void require_idle() const { idle(); }

  nb::object stop_trace() {
    const char* json = nullptr;
    check(tenon_session_stop_trace(idle(), &json));
    return report(json);
  }

 private:
  /// A second thread, or a callback, would corrupt the session. The GIL guards the flag.
  tenon_session* idle() const {
    if (!is_working_) return handle_.get();
    throw Error(TENON_ERROR_INVALID_ARGUMENT,
                "the session is running: give each thread its own, or use InferenceSession");
  }

  /// None stands for an operand that is omitted or packed.
  static nb::list operands(const tenon_tensor* const* tensors, size_t count) {
    nb::list buffers;
    for (const tenon_tensor* tensor : std::span(tensors, count)) {
      const bool is_readable =
          tensor != nullptr && (tensor->memory != nullptr || sdk::Tensor(*tensor).count() == 0);
      buffers.append(is_readable ? nb::cast(Buffer(*tensor, host, nb::none())) : nb::none());
    }
    return buffers;
  }

  template <nb::object NativeSession::* which>
  static int32_t forward(void* session, const tenon_step_event* event) {
    bool stop = true;
    call_back([&] {
      const nb::object& callback = static_cast<NativeSession*>(session)->*which;
      stop = nb::cast<bool>(call_python(callback, event->step, report(event->name),
                                        report(event->op), report(event->backend), event->flops,
                                        event->seconds, operands(event->inputs, event->input_count),
                                        operands(event->outputs, event->output_count)));
    });
    return stop ? 1 : 0;
  }

  nb::object model_;
  const tenon_model* model_handle_;
  nb::object before_;
  nb::object after_;
  bool is_working_ = false;
  Handle<tenon_session> handle_{nullptr, tenon_session_destroy};
};

void bind_buffer(nb::module_& module) {
  const auto read = [](const Buffer& buffer, const Buffer& target) {
    check_unlocked(
        [&] { return tenon_tensor_read(&buffer.tensor(), target.address(), target.size_bytes()); });
  };
  const auto shape = [](const Buffer& buffer) {
    return report_axes(buffer.tensor().dims, buffer.tensor().rank);
  };
  const auto device = [](const Buffer& buffer) {
    return nb::make_tuple(buffer.device().device_type, buffer.device().device_id);
  };
  nb::class_<Buffer>(module, "Buffer")
      .def(nb::init<Buffer::Array, tenon_dtype>(), "array"_a.noconvert(), "dtype"_a)
      .def_prop_ro("dtype", [](const Buffer& buffer) { return buffer.tensor().dtype; })
      .def_prop_ro("shape", shape)
      .def_prop_ro("device", device)
      .def_prop_ro("is_dense", &Buffer::is_dense)
      .def("read", read)
      .def("as_numpy", &Buffer::share<nb::numpy>)
      .def("as_dlpack", &Buffer::share<nb::array_api>);
  module.def("borrow_writable", [](const nb::ndarray<>& array, tenon_dtype dtype) {
    return Buffer(Buffer::Array(array), dtype);
  });
  module.def("parse_onnx_tensor", [](const nb::bytes& bytes) {
    return Buffer(parse_onnx_tensor({bytes.c_str(), bytes.size()}).release(), host, nb::none());
  });
}

void bind_quantizer(nb::module_& module) {
  const auto run = [](NativeQuantizer& quantizer, const nb::bytes& source, const nb::bytes& target,
                      const NativeOptions& options, const nb::callable& on_stage) {
    return quantizer.run(source.c_str(), target.c_str(), options.handle.get(), on_stage);
  };
  nb::class_<NativeQuantizer>(module, "Quantizer")
      .def(nb::init<>())
      .def("set", &NativeQuantizer::set)
      .def("set_input", &NativeQuantizer::set_input)
      .def("run", run);
}

void bind_options(nb::module_& module) {
  const auto set = [](NativeOptions& options, const nb::bytes& key, const nb::bytes& value) {
    check(tenon_options_set(options.handle.get(), key.c_str(), value.c_str()));
  };
  const auto set_pool = [](NativeOptions& options, const Pool& pool) {
    check(tenon_options_set_pool(options.handle.get(), pool.get()));
  };
  const auto find_plugins = [](const NativeOptions& options) {
    tenon_plugins* found = nullptr;
    check_unlocked([&] { return tenon_plugins_find(options.handle.get(), &found); });
    const Handle<tenon_plugins> plugins(found, tenon_plugins_destroy);
    return report(tenon_plugins_report(found));
  };
  nb::class_<Pool>(module, "Pool").def(nb::init<size_t>());
  nb::class_<NativeOptions>(module, "Options")
      .def(nb::init<>())
      .def("set", set)
      .def("set_log", &NativeOptions::set_log)
      .def("set_progress", &NativeOptions::set_progress)
      .def("set_pool", set_pool);
  module.def("find_plugins", find_plugins);
}

void bind_model(nb::module_& module) {
  nb::class_<NativeModel>(module, "Model")
      .def(nb::init<const nb::bytes&, bool, nb::pointer_and_handle<NativeOptions>>())
      .def("inputs", &NativeModel::list<tenon_model_input>)
      .def("outputs", &NativeModel::list<tenon_model_output>)
      .def("states", &NativeModel::list<tenon_model_state>)
      .def("metadata", &NativeModel::list<tenon_model_metadata>)
      .def("steps", &NativeModel::steps)
      .def("thread_count",
           [](const NativeModel& model) { return tenon_model_thread_count(model.handle.get()); });
}

void bind_session(nb::module_& module) {
  nb::class_<NativeSession>(module, "Session")
      .def(nb::init<nb::pointer_and_handle<NativeModel>>())
      .def("set_input", &NativeSession::set_input)
      .def("set_output", &NativeSession::set_output, "index"_a, "buffer"_a.none())
      .def("set_stream", &NativeSession::set_stream)
      .def("set_callbacks", &NativeSession::set_callbacks, "before"_a.none(), "after"_a.none())
      .def("require_idle", &NativeSession::require_idle)
      .def("run", &NativeSession::work<tenon_session_run>)
      .def("enqueue", &NativeSession::work<tenon_session_enqueue>)
      .def("wait", &NativeSession::work<tenon_session_wait>)
      .def("cancel", &NativeSession::signal<tenon_session_cancel>)
      .def("withdraw_cancel", &NativeSession::signal<tenon_session_withdraw_cancel>)
      .def("take_output", &NativeSession::take_output)
      .def("lent_output", &NativeSession::lent_output)
      .def("reset_state", &NativeSession::work<tenon_session_reset_state>)
      .def("set_state", &NativeSession::set_state)
      .def("state", &NativeSession::state)
      .def("start_trace", &NativeSession::work<tenon_session_start_trace>)
      .def("stop_trace", &NativeSession::stop_trace);
}

}  // namespace
}  // namespace tenon::python

NB_MODULE(_native, module) {
  using namespace tenon::python;
  // What a daemon thread or another library holds at exit is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.def("version", tenon_version);
  bind_buffer(module);
  bind_options(module);
  bind_model(module);
  module.def("convert", convert_file);
  bind_quantizer(module);
  bind_session(module);
}
