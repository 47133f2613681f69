// Tenon's C++ API: owning wrappers over tenon.h that throw tenon::Error. Header-only.
//
//   const tenon::Model model("model.onnx", tenon::Options().set("threads", "2"));
//   tenon::Session session(model);
//   session.set_input("image", pixels.data(), {1, 3, 224, 224});
//   session.run();
//   const std::span<const float> logits = session.output<float>(0);
#pragma once

#include <tenon/tenon.h>
#include <tenon/sdk/tensor.hpp>

#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tenon {
// Keeps these classes apart from the library's own when both are linked into one program.
inline namespace api {

using sdk::Dims;
using sdk::Error;
using sdk::Tensor;

/// Throws the latest failure unless `status` is TENON_OK.
inline void check(tenon_status status) {
  if (status != TENON_OK) throw Error(status, tenon_last_error());
}

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

/// Threads that models share. Copies are one pool.
class Pool {
 public:
  /// As tenon_parallel_for. Must not throw.
  using ParallelFor = std::function<void(size_t count, tenon_work work, void* data)>;

  /// Starts threads; 0 is one for each CPU that the process may use.
  explicit Pool(size_t thread_count) {
    tenon_pool* pool = nullptr;
    check(tenon_pool_create(thread_count, &pool));
    pool_.reset(pool, tenon_pool_destroy);
  }

  /// Uses the application's.
  Pool(size_t thread_count, ParallelFor parallel_for)
      : lent_(std::make_shared<ParallelFor>(std::move(parallel_for))) {
    tenon_pool* pool = nullptr;
    check(tenon_pool_wrap(thread_count, *lent_ ? forward : nullptr, lent_.get(), &pool));
    pool_.reset(pool, tenon_pool_destroy);
  }

  const tenon_pool* get() const { return pool_.get(); }

 private:
  static void forward(void* lent, size_t count, tenon_work work, void* data) noexcept {
    (*static_cast<ParallelFor*>(lent))(count, work, data);
  }

  std::shared_ptr<ParallelFor> lent_;
  std::shared_ptr<tenon_pool> pool_;
};

class Options {
 public:
  /// Called on any thread. Must not throw.
  using Log = std::function<void(tenon_log_level, std::string_view)>;

  /// Told of tuning as it goes on, on the loading thread. Must not throw.
  using Progress = std::function<void(size_t done, size_t total)>;

  Options() {
    tenon_options* options = nullptr;
    check(tenon_options_create(&options));
    options_.reset(options);
  }

  /// tenon_options_set lists the keys.
  Options& set(const std::string& key, const std::string& value) {
    check(tenon_options_set(options_.get(), key.c_str(), value.c_str()));
    return *this;
  }

  /// A plugin whose code is part of the application.
  Options& add_plugin(tenon_plugin_entry_point entry) {
    check(tenon_options_add_plugin(options_.get(), entry));
    return *this;
  }

  Options& set_log(Log log) {
    auto kept = std::make_shared<Log>(std::move(log));
    check(tenon_options_set_log(options_.get(), *kept ? forward_log : nullptr, kept.get()));
    lent_.log = std::move(kept);
    return *this;
  }

  Options& set_pool(Pool pool) {
    check(tenon_options_set_pool(options_.get(), pool.get()));
    lent_.pool = std::move(pool);
    return *this;
  }

  Options& set_progress(Progress progress) {
    auto kept = std::make_shared<Progress>(std::move(progress));
    check(
        tenon_options_set_progress(options_.get(), *kept ? forward_progress : nullptr, kept.get()));
    lent_.progress = std::move(kept);
    return *this;
  }

  const tenon_options* get() const { return options_.get(); }

 private:
  friend class Model;

  /// What the library calls back. Whatever is made with the options holds a copy while it lives.
  struct Lent {
    std::shared_ptr<Log> log;
    std::shared_ptr<Progress> progress;
    std::optional<Pool> pool;
  };

  static void forward_log(void* log, tenon_log_level level, const char* text) noexcept {
    (*static_cast<Log*>(log))(level, text);
  }

  static void forward_progress(void* progress, size_t done, size_t total) noexcept {
    (*static_cast<Progress*>(progress))(done, total);
  }

  Lent lent_;
  Handle<tenon_options> options_{nullptr, tenon_options_destroy};
};

/// Copies share one model, which any number of threads may use. What its getters return is valid
/// while a copy or a session lives.
class Model {
 public:
  explicit Model(const std::string& path, const Options& options = {}) {
    tenon_model* model = nullptr;
    check(tenon_model_load(path.c_str(), options.get(), &model));
    adopt(model, options);
  }

  explicit Model(std::span<const std::byte> bytes, const Options& options = {}) {
    tenon_model* model = nullptr;
    check(tenon_model_load_bytes(bytes.data(), bytes.size(), options.get(), &model));
    adopt(model, options);
  }

  std::vector<tenon_port> inputs() const { return list(tenon_model_input); }
  std::vector<tenon_port> outputs() const { return list(tenon_model_output); }
  std::vector<tenon_port> states() const { return list(tenon_model_state); }
  std::vector<tenon_property> metadata() const { return list(tenon_model_metadata); }
  size_t thread_count() const { return tenon_model_thread_count(get()); }

  /// Who runs what, in order, at the hint shapes.
  std::span<const tenon_step* const> steps() const {
    const tenon_step* const* first = nullptr;
    size_t count = 0;
    check(tenon_model_steps(get(), &first, &count));
    return {first, count};
  }

  const tenon_model* get() const { return model_.get(); }

 private:
  /// A model may log as it ends, so what it calls back ends after it, even in an assignment.
  void adopt(tenon_model* model, const Options& options) {
    model_.reset(model, [lent = options.lent_](tenon_model* ended) { tenon_model_destroy(ended); });
  }

  template <class Item>
  std::vector<Item> list(const Item* (*getter)(const tenon_model*, size_t)) const {
    std::vector<Item> items;
    while (const Item* item = getter(get(), items.size())) items.push_back(*item);
    return items;
  }

  std::shared_ptr<tenon_model> model_;
};

/// Saves a model as a .tenon file; tenon_convert says what it holds.
inline void convert(const std::string& source, const std::string& target,
                    const Options& options = {}, bool prepare = false) {
  check(tenon_convert(source.c_str(), target.c_str(), options.get(),
                      prepare ? TENON_CONVERT_PREPARE : 0));
}

/// The memory for running a model, used by one thread at a time.
class Session {
 public:
  enum class Next : int32_t { proceed, stop };
  /// `stop` makes `run` throw TENON_ERROR_CANCELLED. An exception stops it too, and is rethrown.
  using Callback = std::function<Next(const tenon_step_event&)>;

  explicit Session(Model model) : model_(std::move(model)) {
    tenon_session* session = nullptr;
    check(tenon_session_create(model_.get(), &session));
    // An assignment replaces model_ first, but the old model must outlive the old session.
    session_ = {session, [kept = model_](tenon_session* ended) { tenon_session_destroy(ended); }};
  }

  /// Binds row-major elements without copying them: each run reads them until the next binding.
  void set_input(const char* name, tenon_dtype dtype, const void* data, Dims dims) {
    check(tenon_session_set_input(get(), name, dtype, dims.size(), dims.data(), data));
  }

  template <class T>
  void set_input(const char* name, const T* data, Dims dims) {
    set_input(name, sdk::dtype_of<T>, data, dims);
  }

  template <class T>
  void set_input(const char* name, const T* data, std::initializer_list<int64_t> dims) {
    set_input(name, data, Dims(dims.begin(), dims.size()));
  }

  /// Binds a tensor that is on the device already, such as a CUDA pointer.
  void set_device_input(const char* name, tenon_dtype dtype, void* memory, Dims dims) {
    const tenon_tensor tensor{sizeof tensor,
                              memory,
                              0,
                              dtype,
                              TENON_FORMAT_PLAIN,
                              static_cast<int32_t>(dims.size()),
                              dims.data(),
                              nullptr,
                              nullptr};
    check(tenon_session_set_device_input(get(), name, &tensor));
  }

  /// Puts a backend's work on the caller's own queue, such as a cudaStream_t.
  void set_stream(const char* backend, void* stream) {
    check(tenon_session_set_stream(get(), backend, stream));
  }

  /// Has runs write an output into `buffer`, as tenon_session_set_output says.
  template <class T, size_t extent>
  void set_output(size_t index, std::span<T, extent> buffer) {
    const tenon_port* port = tenon_model_output(model_.get(), index);
    if (port != nullptr) require_dtype<T>(index, port->dtype);
    check(tenon_session_set_output(get(), index, buffer.data(), buffer.size_bytes()));
  }

  void unset_output(size_t index) { check(tenon_session_set_output(get(), index, nullptr, 0)); }

  /// Any thread. Stops the run in progress, or else the next, unless it is withdrawn before that.
  void cancel() noexcept { tenon_session_cancel(get()); }
  void withdraw_cancel() noexcept { tenon_session_withdraw_cancel(get()); }

  void run() {
    enqueue();
    wait();
  }

  /// The second half of `run`: waits for the devices.
  void wait() { check(tenon_session_wait(get())); }

  /// The first half, which leaves them working on resident tensors.
  void enqueue() {
    const tenon_status status = tenon_session_enqueue(get());
    if (callbacks_ && callbacks_->thrown) {
      std::rethrow_exception(std::exchange(callbacks_->thrown, nullptr));
    }
    check(status);
  }

  /// A view of a result, valid until the next run.
  Tensor output(size_t index) const {
    const tenon_tensor* tensor = tenon_session_output(session_.get(), index);
    if (tensor == nullptr) {
      sdk::fail(TENON_ERROR_INVALID_ARGUMENT, "no successful run has given an output ", index);
    }
    return Tensor(*tensor);
  }

  template <class T>
  std::span<const T> output(size_t index) const {
    const Tensor tensor = output(index);
    require_dtype<T>(index, tensor.dtype());
    if (tenon_session_output(session_.get(), index)->on_device != nullptr) {
      sdk::fail(TENON_ERROR_INVALID_ARGUMENT, "output ", index,
                " is on a device: use tenon_tensor_read");
    }
    return tensor.elements<const T>();
  }

  /// A result to keep, as tenon_session_take_output says; `Tensor(*result)` is a view of it.
  std::shared_ptr<tenon_tensor> take_output(size_t index) {
    tenon_tensor* tensor = nullptr;
    check(tenon_session_take_output(get(), index, &tensor));
    // A device may log until its last memory is released.
    const auto model = tensor->on_device != nullptr ? std::optional(model_) : std::nullopt;
    return {tensor, [model](tenon_tensor* taken) { tenon_tensor_destroy(taken); }};
  }

  /// The next run starts from zeros, and from an empty cache.
  void reset_state() { check(tenon_session_reset_state(get())); }

  /// Copies row-major elements to a state.
  template <class T>
  void set_state(const char* name, const T* data, Dims dims) {
    check(tenon_session_set_state(get(), name, sdk::dtype_of<T>, dims.size(), dims.data(), data));
  }

  /// A view for tenon_tensor_read, valid until the state changes; null if it has no value yet.
  const tenon_tensor* state(const char* name) {
    const tenon_tensor* tensor = nullptr;
    check(tenon_session_state(get(), name, &tensor));
    return tensor;
  }

  void start_trace() { check(tenon_session_start_trace(get())); }

  /// The runs since start_trace, in Chrome's trace event format.
  std::string stop_trace() {
    const char* json = nullptr;
    check(tenon_session_stop_trace(get(), &json));
    return json;
  }

  /// Calls these around each step. Either may be empty.
  void set_callbacks(Callback before, Callback after) {
    auto kept = std::make_unique<Callbacks>(Callbacks{std::move(before), std::move(after)});
    check(tenon_session_set_callbacks(get(), kept->before ? forward<&Callbacks::before> : nullptr,
                                      kept->after ? forward<&Callbacks::after> : nullptr,
                                      kept.get()));
    callbacks_ = std::move(kept);
  }

  const Model& model() const { return model_; }
  tenon_session* get() { return session_.get(); }

 private:
  struct Callbacks {
    Callback before;
    Callback after;
    std::exception_ptr thrown = nullptr;
  };

  template <class T>
  static void require_dtype(size_t index, tenon_dtype dtype) {
    if (dtype == sdk::dtype_of<T>) return;
    sdk::fail(TENON_ERROR_INVALID_ARGUMENT, "output ", index, " is ", sdk::dtype_name(dtype),
              ", not ", sdk::dtype_name(sdk::dtype_of<T>));
  }

  template <Callback Callbacks::* which>
  static int32_t forward(void* user_data, const tenon_step_event* event) {
    Callbacks& callbacks = *static_cast<Callbacks*>(user_data);
    try {
      return (callbacks.*which)(*event) == Next::stop ? 1 : 0;
    } catch (...) {
      callbacks.thrown = std::current_exception();
      return 1;
    }
  }

  Model model_;
  std::unique_ptr<Callbacks> callbacks_;
  std::unique_ptr<tenon_session, std::function<void(tenon_session*)>> session_;
};

/// The plugins that loading a model with the same options would find, with every backend started.
class Plugins {
 public:
  explicit Plugins(const Options& options = {}) {
    tenon_plugins* plugins = nullptr;
    check(tenon_plugins_find(options.get(), &plugins));
    plugins_.reset(plugins);
  }

  std::span<const char* const> folders() const { return {report().folders, report().folder_count}; }

  std::span<const tenon_backend_info* const> backends() const {
    return {report().backends, report().backend_count};
  }

  std::span<const tenon_skipped_plugin* const> skipped() const {
    return {report().skipped, report().skipped_count};
  }

 private:
  const tenon_plugin_report& report() const { return *tenon_plugins_report(plugins_.get()); }

  Handle<tenon_plugins> plugins_{nullptr, tenon_plugins_destroy};
};

/// Reads a serialised ONNX TensorProto (a .pb file).
inline Handle<tenon_tensor> parse_onnx_tensor(std::string_view bytes) {
  tenon_tensor* tensor = nullptr;
  check(tenon_tensor_parse_onnx(bytes.data(), bytes.size(), &tensor));
  return {tensor, tenon_tensor_destroy};
}

}  // namespace api
}  // namespace tenon
