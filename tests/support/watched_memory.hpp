// Shows a program every allocation in its process, by replacing malloc, mmap and pthread_create.
#pragma once

#include <cstddef>

namespace tenon::test {

/// The program defines this. If it says no, the allocation fails. Any thread.
bool may_allocate();

/// Of the heap.
ptrdiff_t live_blocks();
ptrdiff_t mapped_bytes();
/// That are yet to be joined.
ptrdiff_t live_threads();

}  // namespace tenon::test
