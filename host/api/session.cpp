// The C API's sessions.
#include "core/runtime/session.hpp"

#include "host/api/boundary.hpp"

using namespace tenon;

struct tenon_session {
  core::Session session;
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
    return callback(user_data, &shown) == 0;
  };
}

}  // namespace

tenon_status tenon_session_create(const tenon_model* model, tenon_session** session) {
  return api::guard([&] {
    api::required(session, "session") = nullptr;
    *session = new tenon_session{core::Session(api::required(model, "model").model)};
  });
}

void tenon_session_destroy(tenon_session* session) {
  delete session;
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
        .session.set_device_input(&api::required(name, "name"), api::required(tensor, "tensor"));
  });
}

tenon_status tenon_session_run(tenon_session* session) {
  return api::guard([&] { api::required(session, "session").session.run(); });
}

const tenon_tensor* tenon_session_output(const tenon_session* session, size_t index) {
  return session == nullptr ? nullptr : session->session.output(index);
}

tenon_status tenon_session_set_callbacks(tenon_session* session, tenon_step_callback before,
                                         tenon_step_callback after, void* user_data) {
  return api::guard([&] {
    core::Run& run = api::required(session, "session").session.observers();
    run.before = observer(before, user_data);
    run.after = observer(after, user_data);
  });
}
