// The linker sends our calls of the allocators here. Unlike replacing them, that leaves the
// sanitizers' own allocators in place.
#include "allocations.hpp"

#include <malloc.h>

#include <atomic>
#include <cstddef>
#include <new>

namespace {

std::atomic<long> allocations_made{0}, failing_allocation{-1};

bool may_allocate() {
  // Relaxed, or ThreadSanitizer would take every allocation for a synchronisation.
  return allocations_made.fetch_add(1, std::memory_order_relaxed) !=
         failing_allocation.load(std::memory_order_relaxed);
}

}  // namespace

extern "C" {
void* __real_malloc(std::size_t);
void* __real_calloc(std::size_t, std::size_t);
void* __real_realloc(void*, std::size_t);
void* __real__Znwm(std::size_t);
void* __real__Znam(std::size_t);

void* __wrap_malloc(std::size_t size) { return may_allocate() ? __real_malloc(size) : nullptr; }
void* __wrap_calloc(std::size_t count, std::size_t size) {
  return may_allocate() ? __real_calloc(count, size) : nullptr;
}
void* __wrap_realloc(void* old, std::size_t size) {
  const bool shrinks = size <= malloc_usable_size(old);  // which needs no memory
  return shrinks || may_allocate() ? __real_realloc(old, size) : nullptr;
}
void* __wrap__Znwm(std::size_t size) {
  return may_allocate() ? __real__Znwm(size) : throw std::bad_alloc();
}
void* __wrap__Znam(std::size_t size) {
  return may_allocate() ? __real__Znam(size) : throw std::bad_alloc();
}
}

namespace pcakit::tests {

Allocations::Allocations(long failing) { allocations_made = 0, failing_allocation = failing; }

Allocations::~Allocations() { failing_allocation = -1; }

long Allocations::count() const { return allocations_made; }

}  // namespace pcakit::tests
