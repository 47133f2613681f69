// The C++ API's ownership and exceptions, and the C API's answers to wrong calls.
#include <doctest/doctest.h>
#include <tenon/tenon.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <stdexcept>

namespace {

using Next = tenon::Session::Next;

const std::array<float, 128> two_pictures{};

tenon::Session digits_session() {
  tenon::Session session{tenon::Model(DIGITS_MODEL)};
  session.set_input("image", two_pictures.data(), {2, 1, 8, 8});
  return session;
}

template <class Body>
tenon_status status_of(const Body& body) {
  try {
    body();
  } catch (const tenon::Error& error) {
    return error.status();
  }
  return TENON_OK;
}

void check_runs(tenon::Session& session) {
  session.run();
  const std::span<const float> probabilities = session.output<float>(0);
  CHECK(probabilities.size() == 20);
  CHECK(std::accumulate(probabilities.begin(), probabilities.end(), 0.0) == doctest::Approx(2));
}

}  // namespace

TEST_CASE("a session keeps its model alive, and survives a move with its callbacks") {
  tenon::Session first = digits_session();
  size_t steps = 0;
  first.set_callbacks(nullptr, [&](const tenon_step_event&) {
    ++steps;
    return Next::proceed;
  });
  tenon::Session moved = std::move(first);
  check_runs(moved);
  CHECK(steps > 0);
}

TEST_CASE("a model lists its inputs and outputs") {
  const tenon::Model model(DIGITS_MODEL, tenon::Options().set("threads", "3"));
  const std::vector<tenon_port> inputs = model.inputs();
  REQUIRE(inputs.size() == 1);
  CHECK(std::string(inputs[0].name) == "image");
  CHECK(inputs[0].dims[0] == TENON_UNKNOWN);
  CHECK(std::string(inputs[0].dim_names[0]) == "batch");
  CHECK(model.outputs().size() == 1);
  CHECK(model.thread_count() == 3);
}

TEST_CASE("failures are exceptions with a status") {
  CHECK(status_of([] { tenon::Model("/no/such/model.onnx"); }) == TENON_ERROR_FILE);
  CHECK(status_of([] { tenon::Options().set("colour", "red"); }) == TENON_ERROR_INVALID_ARGUMENT);
  tenon::Session session = digits_session();
  CHECK(status_of([&] { session.output(0); }) == TENON_ERROR_INVALID_ARGUMENT);
  session.run();
  CHECK(status_of([&] { session.output(1); }) == TENON_ERROR_INVALID_ARGUMENT);
  CHECK(status_of([&] { session.output<int64_t>(0); }) == TENON_ERROR_INVALID_ARGUMENT);
}

TEST_CASE("a callback stops a run by its result or by throwing, and the session runs again") {
  tenon::Session session = digits_session();
  session.set_callbacks([](const tenon_step_event&) { return Next::stop; }, nullptr);
  CHECK(status_of([&] { session.run(); }) == TENON_ERROR_CANCELLED);
  session.set_callbacks(nullptr,
                        [](const tenon_step_event&) -> Next { throw std::range_error("mine"); });
  CHECK_THROWS_AS(session.run(), std::range_error);
  session.set_callbacks(nullptr, nullptr);
  check_runs(session);
}

TEST_CASE("the plugin list names the reference backend") {
  const tenon::Plugins plugins;
  const auto backends = plugins.backends();
  CHECK(std::any_of(backends.begin(), backends.end(), [](const tenon_backend_info* backend) {
    return std::string_view(backend->name) == "reference";
  }));
}

TEST_CASE("the C API refuses null pointers") {
  tenon_model* model = nullptr;
  tenon_session* session = nullptr;
  CHECK(tenon_options_create(nullptr) == TENON_ERROR_INVALID_ARGUMENT);
  CHECK(tenon_options_set(nullptr, "threads", "1") == TENON_ERROR_INVALID_ARGUMENT);
  CHECK(tenon_model_load(nullptr, nullptr, &model) == TENON_ERROR_INVALID_ARGUMENT);
  CHECK(tenon_model_load(DIGITS_MODEL, nullptr, nullptr) == TENON_ERROR_INVALID_ARGUMENT);
  CHECK(tenon_session_create(nullptr, &session) == TENON_ERROR_INVALID_ARGUMENT);
  CHECK(tenon_session_run(nullptr) == TENON_ERROR_INVALID_ARGUMENT);
  CHECK(!std::string_view(tenon_last_error()).empty());
  tenon_model_destroy(nullptr);
  tenon_session_destroy(nullptr);

  tenon::Session valid = digits_session();
  CHECK(status_of([&] { valid.set_input<float>("image", nullptr, {1, 1, 8, 8}); }) != TENON_OK);
}
