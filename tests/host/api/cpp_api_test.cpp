// The C++ API's ownership and exceptions, and the C API's answers to wrong calls.
#include <doctest/doctest.h>
#include <tenon/sdk/kernel.hpp>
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

TEST_CASE("an output goes into the caller's span, or is taken") {
  tenon::Session session = digits_session();
  std::array<float, 20> own{};
  std::array<int32_t, 20> wrong{};
  CHECK(status_of([&] { session.set_output(0, std::span(wrong)); }) ==
        TENON_ERROR_INVALID_ARGUMENT);
  session.set_output(0, std::span(own));
  check_runs(session);
  CHECK(session.output<float>(0).data() == own.data());
  session.unset_output(0);
  session.run();
  const std::shared_ptr<tenon_tensor> taken = session.take_output(0);
  session = digits_session();
  CHECK(std::ranges::equal(tenon::Tensor(*taken).elements<const float>(), own));
}

TEST_CASE("a session keeps the application's parallel-for alive") {
  auto token = std::make_shared<int>();
  const std::weak_ptr<int> watch = token;
  auto in_turn = [held = std::move(token)](size_t count, tenon_work work, void* data) {
    for (size_t i = 0; i < count; ++i) work(data, i);
  };
  std::optional<tenon::Session> session;
  session.emplace(tenon::Model(DIGITS_MODEL, tenon::Options().set_pool({3, std::move(in_turn)})));
  CHECK(session->model().thread_count() == 3);
  CHECK(!watch.expired());
  session.reset();
  CHECK(watch.expired());
}

TEST_CASE("a plugin that is part of the program is entered once, and its failure is an error") {
  static int entries = 0;
  const auto entry = [](const tenon_host* host, tenon_error*) {
    const tenon_plugin_info info{sizeof info, TENON_ABI_MAJOR, TENON_ABI_MINOR, "own", "1"};
    const tenon_backend backend{.struct_size = sizeof backend, .name = "own"};
    ++entries;
    host->declare(host, &info);
    return host->add_backend(host, &backend);
  };
  for (int i = 0; i < 2; ++i) {
    const tenon::Plugins plugins(tenon::Options().set("discover", "false").add_plugin(entry));
    REQUIRE(plugins.backends().size() == 1);
    CHECK(std::string(plugins.backends()[0]->name) == "own");
  }
  CHECK(entries == 1);

  const auto failing = [](const tenon_host*, tenon_error* error) {
    return tenon_fail(error, TENON_ERROR_PLUGIN, "no licence");
  };
  CHECK_THROWS_WITH(tenon::Plugins(tenon::Options().add_plugin(failing)),
                    doctest::Contains("no licence"));
}

namespace {

struct Farewell {
  Farewell(const tenon::sdk::Node& /*node*/, const tenon::sdk::Environment& lent)
      : environment(lent) {}
  Farewell(const Farewell&) = delete;
  Farewell& operator=(const Farewell&) = delete;
  ~Farewell() { environment.log(TENON_LOG_INFO, "farewell"); }

  void run(tenon::sdk::RunContext& /*context*/) const {}

  tenon::sdk::Environment environment;
};

tenon_status enter_farewell(const tenon_host* host, tenon_error* /*error*/) {
  const tenon_plugin_info info{sizeof info, TENON_ABI_MAJOR, TENON_ABI_MINOR, "farewell", "1"};
  const tenon_backend backend{.struct_size = sizeof backend, .name = "farewell"};
  const tenon_creator creator =
      tenon::sdk::make_creator<Farewell>("Softmax", TENON_FLOAT32, TENON_FORMAT_PLAIN, 0);
  host->declare(host, &info);
  host->add_backend(host, &backend);
  return host->add_creator(host, "farewell", &creator);
}

/// Notes when the model says farewell, and when its log ends.
tenon::Model model_that_logs_as_it_ends(std::string& events) {
  const std::shared_ptr<std::string> notes(&events, [](std::string* text) { *text += "log ends"; });
  const auto log = [notes](tenon_log_level /*level*/, std::string_view text) {
    if (text.ends_with("farewell")) *notes += "model ends, ";
  };
  tenon::Options options;
  options.add_plugin(enter_farewell).set("backends", "farewell").set_log(log);
  return tenon::Model(DIGITS_MODEL, options);
}

}  // namespace

TEST_CASE("the log outlives a model that is assigned over") {
  std::string events;
  tenon::Model model = model_that_logs_as_it_ends(events);
  model = tenon::Model(DIGITS_MODEL);
  CHECK(events == "model ends, log ends");
}

TEST_CASE("the log outlives a session that is assigned over") {
  std::string events;
  tenon::Session session(model_that_logs_as_it_ends(events));
  session = digits_session();
  CHECK(events == "model ends, log ends");
}

TEST_CASE("a function with a state follows the tuning") {
  std::vector<bool> is_complete;
  tenon::Options options;
  options.set("tune", "fast").set("backends", "bolt").set("threads", "1");
  options.set_progress([&](size_t done, size_t total) { is_complete.push_back(done == total); });
  const tenon::Model model(DIGITS_MODEL, options);
  REQUIRE(!is_complete.empty());
  CHECK(is_complete.back());
}
