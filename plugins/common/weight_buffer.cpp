// Asks the store for packed weights, and cuts those that it lacks from large anonymous mappings.
#include "common/weight_buffer.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <mutex>
#include <new>

namespace tenon::common {

/// Of the CPU backends' sources; the build generates it.
const char* source_digest();

namespace {

constexpr size_t cache_line = 64;
constexpr size_t huge_page = size_t{2} << 20;
constexpr size_t slab_size = 16 * huge_page;

size_t distance_to_multiple(const std::byte* address, size_t multiple) {
  return (multiple - reinterpret_cast<uintptr_t>(address) % multiple) % multiple;
}

/// A mapping that is handed out once from front to back, and lives as long as any part of it.
class Slab {
 public:
  explicit Slab(size_t size) : size_(size + huge_page) {
    void* mapping =
        mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    start_ = static_cast<std::byte*>(mapping);
    used_ = distance_to_multiple(start_, huge_page);
    madvise(start_, size_, MADV_HUGEPAGE);
  }

  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab() { munmap(start_, size_); }

  size_t room() const { return size_ - used_; }

  std::byte* take(size_t size) {
    used_ += size;
    return start_ + used_ - size;
  }

 private:
  std::byte* start_;
  size_t size_;
  size_t used_;
};

/// Returns to the system the pages that lie wholly inside a range.
void discard_pages(std::byte* start, size_t size) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t skipped = distance_to_multiple(start, page);
  if (size > skipped) madvise(start + skipped, (size - skipped) / page * page, MADV_DONTNEED);
}

#ifdef TENON_SANITIZE
constexpr bool uses_slabs = false;  // the sanitiser guards the heap alone
#else
constexpr bool uses_slabs = true;
#endif

std::shared_ptr<std::byte> heap_zeros(size_t bytes) {
  constexpr std::align_val_t alignment{cache_line};
  return {new (alignment) std::byte[bytes](),
          [](std::byte* first) { ::operator delete[](first, alignment); }};
}

std::mutex slab_mutex;
/// Never destroyed, since a thread may still be loading a model when the process exits.
std::weak_ptr<Slab>* open_slab = nullptr;

[[gnu::constructor]] void hold_slabs_during_forks() {
  const auto unlock = [] { slab_mutex.unlock(); };
  pthread_atfork([] { slab_mutex.lock(); }, unlock, unlock);
}

std::shared_ptr<std::byte> allocate_zeros(size_t bytes) {
  if (!uses_slabs) return heap_zeros(bytes);
  const size_t size = (bytes + cache_line - 1) / cache_line * cache_line;
  const std::scoped_lock lock(slab_mutex);
  if (open_slab == nullptr) open_slab = new std::weak_ptr<Slab>;
  std::shared_ptr<Slab> slab = open_slab->lock();
  if (slab == nullptr || slab->room() < size) {
    slab = std::make_shared<Slab>(std::max(size, slab_size));
    *open_slab = slab;
  }
  std::byte* start = slab->take(size);
  return {start, [slab, size](std::byte* first) { discard_pages(first, size); }};
}

}  // namespace

std::shared_ptr<const void> find_or_pack(const sdk::NodeStore& store, const std::string& layout,
                                         size_t count, size_t element_size,
                                         const std::function<void(void*)>& pack) {
  if (count > std::numeric_limits<size_t>::max() / 2 / element_size) throw std::bad_alloc();
  const size_t size = count * element_size;
  // Builds from different commits have one version, but may pack differently.
  const std::string name = sdk::text(layout, " of build ", source_digest());
  // The host owns what it finds.
  if (const void* found = store.find(name, size)) return {std::shared_ptr<void>(), found};
  std::shared_ptr<std::byte> packed = allocate_zeros(size);
  pack(packed.get());
  store.put(name, {packed.get(), size});
  return packed;
}

}  // namespace tenon::common
