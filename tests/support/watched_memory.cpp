// Stands between the process and the C library's allocators. operator new calls these too.
#include "watched_memory.hpp"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

namespace {

std::atomic<ptrdiff_t> blocks;
std::atomic<ptrdiff_t> mapped;
std::atomic<ptrdiff_t> threads;

bool is_refused() {
  if (tenon::test::may_allocate()) return false;
  errno = ENOMEM;
  return true;
}

void* counted(void* memory) {
  if (memory != nullptr) ++blocks;
  return memory;
}

template <auto function>
auto original(const char* name) {
  static const auto found = reinterpret_cast<decltype(function)>(dlsym(RTLD_NEXT, name));
  return found;
}

}  // namespace

ptrdiff_t tenon::test::live_blocks() {
  return blocks;
}

ptrdiff_t tenon::test::mapped_bytes() {
  return mapped;
}

ptrdiff_t tenon::test::live_threads() {
  return threads;
}

#define REPLACED __attribute__((visibility("default")))

extern "C" {

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void __libc_free(void* memory);

REPLACED void* malloc(size_t size) noexcept {
  return is_refused() ? nullptr : counted(__libc_malloc(size));
}

REPLACED void* calloc(size_t count, size_t size) noexcept {
  return is_refused() ? nullptr : counted(__libc_calloc(count, size));
}

REPLACED void* realloc(void* memory, size_t size) noexcept {
  if (memory == nullptr) return malloc(size);
  return is_refused() ? nullptr : __libc_realloc(memory, size);
}

REPLACED void* memalign(size_t alignment, size_t size) noexcept {
  return is_refused() ? nullptr : counted(__libc_memalign(alignment, size));
}

REPLACED void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return memalign(alignment, size);
}

REPLACED int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = memalign(alignment, size);
  return *memory == nullptr ? ENOMEM : 0;
}

REPLACED void free(void* memory) noexcept {
  if (memory != nullptr) --blocks;
  __libc_free(memory);
}

REPLACED void* mmap(void* place, size_t size, int rights, int flags, int file, off_t at) noexcept {
  if (is_refused()) return MAP_FAILED;
  void* start = original<mmap>("mmap")(place, size, rights, flags, file, at);
  if (start != MAP_FAILED) mapped += static_cast<ptrdiff_t>(size);
  return start;
}

REPLACED int munmap(void* start, size_t size) noexcept {
  mapped -= static_cast<ptrdiff_t>(size);
  return original<munmap>("munmap")(start, size);
}

REPLACED int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                            void* (*body)(void*), void* data) noexcept {
  if (is_refused()) return EAGAIN;
  const int failure = original<pthread_create>("pthread_create")(thread, attributes, body, data);
  if (failure == 0) ++threads;
  return failure;
}

REPLACED int pthread_join(pthread_t thread, void** result) {
  --threads;
  return original<pthread_join>("pthread_join")(thread, result);
}

}  // extern "C"
