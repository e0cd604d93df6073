// The program's operator new. Filling a fresh block costs more in page faults than in copying, so
// a large one asks for huge pages.

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <new>

// Were these inlined, GCC would take their malloc() and free() for a mismatch.
[[gnu::noinline]] void* operator new(size_t size) {
  constexpr size_t kHugePage = 2 << 20;
  char* block = static_cast<char*>(std::malloc(size == 0 ? 1 : size));
  if (block == nullptr) throw std::bad_alloc();
  if (size >= 2 * kHugePage) {
    const size_t skipped = -reinterpret_cast<uintptr_t>(block) % kHugePage;
    ::madvise(block + skipped, (size - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  return block;
}

[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }
