// tenon_count_allocations MODEL THREADS SIZE...
//
// Runs a model once for each SIZE, which stands in for every open dimension, and prints how many
// allocations each run makes on any thread.
// The environment variable CARRY, if it is set, is the option of that name.
#include <tenon/tenon.hpp>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "../../support/watched_memory.hpp"

namespace {

std::atomic<size_t> allocations;

struct Input {
  tenon_port port;
  std::vector<int64_t> dims;
  std::vector<int64_t> zeros;  // wide enough for any dtype
};

size_t allocations_in_run(tenon::Session& session, int64_t size) {
  std::vector<Input> inputs;
  for (const tenon_port& port : session.model().inputs()) {
    Input& input = inputs.emplace_back(Input{port, {port.dims, port.dims + port.rank}, {}});
    std::replace(input.dims.begin(), input.dims.end(), int64_t{TENON_UNKNOWN}, size);
    input.zeros.resize(static_cast<size_t>(tenon::sdk::product(input.dims)));
  }
  const size_t before = allocations;
  for (const Input& input : inputs) {
    session.set_input(input.port.name, input.port.dtype, input.zeros.data(), input.dims);
  }
  session.run();
  session.output(0);
  return allocations - before;
}

}  // namespace

bool tenon::test::may_allocate() {
  ++allocations;
  return true;
}

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  try {
    tenon::Options options;
    options.set("threads", words.at(1));
    if (const char* carry = std::getenv("CARRY")) options.set("carry", carry);
    tenon::Session session(tenon::Model(words.at(0), options));
    for (const std::string& size : std::span(words).subspan(2)) {
      std::printf("%zu\n", allocations_in_run(session, std::stoll(size)));
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  return 0;
}
