// Outputs that stay the session's and are bound as inputs. Python takes its outputs over, so it
// cannot reach these.
#include <doctest/doctest.h>
#include <tenon/tenon.hpp>

#include <cstddef>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

namespace {

/// An ONNX model of y = Transpose(x), for a 2 by 2 float32 matrix.
std::string transposing_model() {
  using protozero::pbf_writer;
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(/*ir_version*/ 1, 10);
  pbf_writer(model, /*opset_import*/ 8).add_int64(/*version*/ 2, 21);
  pbf_writer graph(model, /*graph*/ 7);
  {
    pbf_writer node(graph, /*node*/ 1);
    node.add_string(/*input*/ 1, "x");
    node.add_string(/*output*/ 2, "y");
    node.add_string(/*op_type*/ 4, "Transpose");
  }
  {
    pbf_writer input(graph, /*input*/ 11);
    input.add_string(/*name*/ 1, "x");
    pbf_writer type(input, /*type*/ 2);
    pbf_writer tensor(type, /*tensor_type*/ 1);
    tensor.add_int32(/*elem_type*/ 1, TENON_FLOAT32);
    pbf_writer shape(tensor, /*shape*/ 2);
    for (int axis = 0; axis < 2; ++axis) pbf_writer(shape, /*dim*/ 1).add_int64(/*dim_value*/ 1, 2);
  }
  pbf_writer(graph, /*output*/ 12).add_string(/*name*/ 1, "y");
  graph.commit();
  return bytes;
}

const std::vector<float> matrix = {1, 2, 3, 4};
const std::vector<float> transposed = {1, 3, 2, 4};

tenon::Session session_after_one_run(const tenon::Options& options) {
  const std::string bytes = transposing_model();
  tenon::Session session(tenon::Model(std::as_bytes(std::span(bytes)), options));
  session.set_input("x", matrix.data(), {2, 2});
  session.run();
  return session;
}

tenon::Options on_a_device() {
  tenon::Options options;
  options.set("plugin-dir", PROBE_PLUGINS).set("backends", "recorder").set("resident", "true");
  return options;
}

std::vector<float> read_result(tenon::Session& session) {
  std::vector<float> result(4);
  const size_t size = std::span(result).size_bytes();
  tenon::check(tenon_tensor_read(tenon_session_output(session.get(), 0), result.data(), size));
  return result;
}

void feed_back_and_check(tenon::Session session) {
  for (int run = 0; run < 4; ++run) {
    const tenon_tensor* output = tenon_session_output(session.get(), 0);
    if (output->on_device != nullptr) {
      tenon::check(tenon_session_set_device_input(session.get(), "x", output));
    } else {
      session.set_input("x", session.output<float>(0).data(), {2, 2});
    }
    session.run();
    CHECK(read_result(session) == (run % 2 == 0 ? matrix : transposed));
  }
}

}  // namespace

TEST_CASE("an output can be bound as the next input without a copy") {
  feed_back_and_check(session_after_one_run({}));
  feed_back_and_check(session_after_one_run(on_a_device()));
}

TEST_CASE("a session carries an output to an input, until it is reset") {
  const std::string bytes = transposing_model();
  tenon::Options options = on_a_device();
  options.set("carry", "y=x");
  tenon::Session session(tenon::Model(std::as_bytes(std::span(bytes)), options));
  REQUIRE(session.model().states().size() == 1);
  const auto state_after_a_run = [&] {
    session.run();
    std::vector<float> state(4);
    tenon::check(tenon_tensor_read(session.state("x"), state.data(), 4 * sizeof(float)));
    return state;
  };
  session.set_state("x", matrix.data(), std::vector<int64_t>{2, 2});
  CHECK(state_after_a_run() == transposed);
  CHECK(state_after_a_run() == matrix);
  session.reset_state();
  CHECK(session.state("x") == nullptr);
  CHECK(state_after_a_run() == std::vector<float>(4));
}

TEST_CASE("a device checks the memory that the application binds") {
  tenon::Session session = session_after_one_run(on_a_device());
  tenon_tensor shifted = *tenon_session_output(session.get(), 0);
  REQUIRE(shifted.on_device != nullptr);
  shifted.offset = 4096;
  CHECK(tenon_session_set_device_input(session.get(), "x", &shifted) == TENON_ERROR_INVALID_INPUT);
  CHECK(std::string(tenon_last_error()).starts_with("input \"x\": it passes the end"));
}

TEST_CASE("members past a device input's struct_size are not read") {
  tenon::Session session = session_after_one_run(on_a_device());
  tenon_tensor older = *tenon_session_output(session.get(), 0);
  older.strides = older.dims;
  CHECK(tenon_session_set_device_input(session.get(), "x", &older) == TENON_ERROR_INVALID_INPUT);
  older.struct_size = offsetof(tenon_tensor, strides);
  tenon::check(tenon_session_set_device_input(session.get(), "x", &older));
  session.run();
  CHECK(read_result(session) == matrix);
}
