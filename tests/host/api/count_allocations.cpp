// tenon_count_allocations MODEL THREADS SIZE...
//
// Runs a model once for each SIZE, which stands in for every open dimension, and prints how many
// allocations each run makes on any thread. It counts them by replacing malloc and its relatives.
// The environment variable CARRY, if it is set, is the option of that name.
#include <malloc.h>
#include <tenon/tenon.hpp>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

namespace {

std::atomic<size_t> allocations;

void* counted(void* memory) {
  ++allocations;
  return memory;
}

}  // namespace

extern "C" {

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

TENON_EXPORT void* malloc(size_t size) noexcept {
  return counted(__libc_malloc(size));
}

TENON_EXPORT void* calloc(size_t count, size_t size) noexcept {
  return counted(__libc_calloc(count, size));
}

TENON_EXPORT void* realloc(void* memory, size_t size) noexcept {
  return counted(__libc_realloc(memory, size));
}

TENON_EXPORT void* memalign(size_t alignment, size_t size) noexcept {
  return counted(__libc_memalign(alignment, size));
}

TENON_EXPORT void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return memalign(alignment, size);
}

TENON_EXPORT int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = memalign(alignment, size);
  return *memory == nullptr ? ENOMEM : 0;
}

}  // extern "C"

namespace {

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
