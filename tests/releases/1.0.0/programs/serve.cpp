// serve DIGITS_MODEL: four workers share one model and answer requests until they are cancelled.
#include <tenon/tenon.hpp>

#include <array>
#include <chrono>
#include <cstdio>
#include <deque>
#include <future>
#include <thread>

namespace {

/// Returns how many requests it answered.
int answer_requests(tenon::Session& session) {
  std::array<float, 64> pixels{};
  std::array<float, 10> probabilities{};
  session.set_input("image", pixels.data(), {1, 1, 8, 8});
  session.set_output(0, std::span(probabilities));
  for (int answered = 0;; ++answered) {
    pixels.at(answered % pixels.size()) = 1;  // a server would read its request here
    try {
      session.run();
    } catch (const tenon::Error& error) {
      if (error.status() == TENON_ERROR_CANCELLED) return answered;
      throw;
    }
  }
}

void serve(const char* path) {
  // The workers keep the cores busy, so the model needs no threads of its own.
  const tenon::Model model(path, tenon::Options().set("threads", "1"));
  for (const tenon_step* step : model.steps()) {
    std::printf("%s runs on %s\n", step->sources, step->backend);
  }

  std::deque<tenon::Session> sessions;
  std::vector<std::future<int>> counts;
  for (int i = 0; i < 4; ++i) sessions.emplace_back(model);
  for (tenon::Session& session : sessions) {
    counts.push_back(std::async(std::launch::async, answer_requests, std::ref(session)));
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  for (tenon::Session& session : sessions) session.cancel();
  for (std::future<int>& count : counts) std::printf("A worker answered %d.\n", count.get());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s DIGITS_MODEL\n", argv[0]);
    return 2;
  }
  try {
    serve(argv[1]);
  } catch (const tenon::Error& error) {
    std::fprintf(stderr, "%s: %s\n", tenon_status_name(error.status()), error.what());
    return 1;
  }
  return 0;
}
