// The C API's sessions.
#include "core/runtime/session.hpp"

#include "core/registry/plugin.hpp"
#include "host/api/boundary.hpp"
#include "host/api/trace/trace.hpp"

using namespace tenon;

struct tenon_session {
  core::Session session;
  std::function<bool(const core::TaskEvent&)> after;  // the application's observer
  std::optional<api::Trace> trace;
  std::string trace_json;
};

namespace {

std::function<bool(const core::TaskEvent&)> observer(tenon_step_callback callback,
                                                     void* user_data) {
  if (callback == nullptr) return {};
  return [=](const core::TaskEvent& event) {
    const core::Step& step = *event.task->step;
    const tenon_step_event shown{.struct_size = sizeof shown,
                                 .step = step.number,
                                 .name = step.node.name.c_str(),
                                 .op = step.op_name(),
                                 .backend = step.backend_name(),
                                 .input_count = event.context->input_count,
                                 .inputs = event.context->inputs,
                                 .output_count = event.context->output_count,
                                 .outputs = event.context->outputs,
                                 .flops = event.task->flops,
                                 .seconds = event.seconds};
    const core::InApplication outside;
    return callback(user_data, &shown) == 0;
  };
}

/// The trace and the application share the observer that follows each step.
void connect_after(tenon_session& session) {
  core::Run& run = session.session.observers();
  run.after = session.after;
  if (!session.trace) return;
  run.after = [&session](const core::TaskEvent& event) {
    session.trace->add_step(event);
    return !session.after || session.after(event);
  };
}

void enqueue_run(tenon_session& session) {
  if (!session.trace) return session.session.enqueue();
  const auto start = api::Trace::Clock::now();
  session.session.enqueue();
  session.trace->add_run(start);
}

core::Results& results_of(tenon_session* session) {
  return api::required(session, "session").session.results();
}

}  // namespace

tenon_status tenon_session_create(const tenon_model* model, tenon_session** session) {
  return api::guard([&] {
    api::required(session, "session") = nullptr;
    *session = new tenon_session{core::Session(api::required(model, "model").model)};
  });
}

void tenon_session_destroy(tenon_session* session) {
  api::destroy(session);
}

tenon_status tenon_session_set_input(tenon_session* session, const char* name, tenon_dtype dtype,
                                     size_t rank, const int64_t* dims, const void* data) {
  return api::guard([&] {
    if (rank != 0) api::required(dims, "dims");
    api::required(session, "session")
        .session.set_input(&api::required(name, "name"), dtype, {dims, rank}, data);
  });
}

tenon_status tenon_session_set_device_input(tenon_session* session, const char* name,
                                            const tenon_tensor* tensor) {
  return api::guard([&] {
    api::required(session, "session")
        .session.set_device_input(&api::required(name, "name"), api::required_tensor(tensor));
  });
}

tenon_status tenon_session_set_output(tenon_session* session, size_t index, void* data,
                                      size_t size) {
  return api::guard(
      [&] { results_of(session).bind(index, {static_cast<std::byte*>(data), 0, size}, false); });
}

tenon_status tenon_session_set_device_output(tenon_session* session, size_t index, void* memory,
                                             size_t offset, size_t size) {
  return api::guard([&] {
    results_of(session).bind(index, {static_cast<std::byte*>(memory), offset, size}, true);
  });
}

tenon_status tenon_session_run(tenon_session* session) {
  return api::guard([&] {
    enqueue_run(api::required(session, "session"));
    session->session.wait();
  });
}

tenon_status tenon_session_set_stream(tenon_session* session, const char* backend, void* stream) {
  return api::guard([&] {
    api::required(session, "session")
        .session.set_stream(&api::required(backend, "backend"), stream);
  });
}

tenon_status tenon_session_enqueue(tenon_session* session) {
  return api::guard([&] { enqueue_run(api::required(session, "session")); });
}

tenon_status tenon_session_wait(tenon_session* session) {
  return api::guard([&] { api::required(session, "session").session.wait(); });
}

void tenon_session_cancel(tenon_session* session) {
  if (session != nullptr) session->session.set_cancelled(true);
}

void tenon_session_withdraw_cancel(tenon_session* session) {
  if (session != nullptr) session->session.set_cancelled(false);
}

const tenon_tensor* tenon_session_output(const tenon_session* session, size_t index) {
  return session == nullptr ? nullptr : session->session.results().find(index);
}

tenon_status tenon_session_take_output(tenon_session* session, size_t index,
                                       tenon_tensor** tensor) {
  return api::guard([&] {
    api::required(tensor, "tensor") = nullptr;
    auto owned = std::make_unique<api::OwnedTensor>();  // first, so that a failure loses nothing
    const auto taken = results_of(session).take(index);
    *owned = {taken->view(), taken};
    *tensor = owned.release();
  });
}

tenon_status tenon_session_reset_state(tenon_session* session) {
  return api::guard([&] { api::required(session, "session").session.reset_states(); });
}

tenon_status tenon_session_set_state(tenon_session* session, const char* name, tenon_dtype dtype,
                                     size_t rank, const int64_t* dims, const void* data) {
  return api::guard([&] {
    if (rank != 0) api::required(dims, "dims");
    api::required(session, "session")
        .session.set_state(&api::required(name, "name"), dtype, {dims, rank}, data);
  });
}

tenon_status tenon_session_state(tenon_session* session, const char* name,
                                 const tenon_tensor** tensor) {
  return api::guard([&] {
    api::required(tensor, "tensor") = nullptr;
    *tensor = api::required(session, "session").session.find_state(&api::required(name, "name"));
  });
}

tenon_status tenon_session_set_callbacks(tenon_session* session, tenon_step_callback before,
                                         tenon_step_callback after, void* user_data) {
  return api::guard([&] {
    core::Run& run = api::required(session, "session").session.observers();
    run.before = observer(before, user_data);
    session->after = observer(after, user_data);
    connect_after(*session);
  });
}

tenon_status tenon_session_start_trace(tenon_session* session) {
  return api::guard([&] {
    api::required(session, "session").trace.emplace();
    connect_after(*session);
  });
}

tenon_status tenon_session_stop_trace(tenon_session* session, const char** json) {
  return api::guard([&] {
    api::required(json, "json") = nullptr;
    if (!api::required(session, "session").trace) {
      core::fail(TENON_ERROR_INVALID_ARGUMENT, "no trace was started");
    }
    session->trace_json = session->trace->json();
    session->trace.reset();
    connect_after(*session);
    *json = session->trace_json.c_str();
  });
}
