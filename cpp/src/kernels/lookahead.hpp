// Overlaps the memory traffic of the next tile with the arithmetic on this one.
#pragma once

#include <vector>

#include "kernels/simd.hpp"
#include "runtime/common.hpp"

namespace pcakit {

/// A queue of cache lines, which the kernel fetches a few at a time from its inner loop.
class Lookahead {
 public:
  /// The kernel's copy, small enough to live in registers.
  struct Cursor {
    PCAKIT_INLINE void step() {
      for (int i = 0; i < rate && next != end; ++i) {
        __builtin_prefetch(reinterpret_cast<const void*>(*next++), 0, 2);
      }
    }
    const std::uintptr_t *next = nullptr, *end = nullptr;
    int rate = 0;
  };

  void clear() {
    size_ = 0;
    cursor = {};
  }

  void add(const char* first, Index bytes) {
    const auto address = reinterpret_cast<std::uintptr_t>(first);
    const std::size_t count = (address % kCacheLine + bytes + kCacheLine - 1) / kCacheLine;
    if (lines_.size() < size_ + count) lines_.resize(2 * (size_ + count));
    std::uintptr_t* lines = lines_.data() + size_;
    for (std::size_t i = 0; i < count; ++i) lines[i] = address + i * kCacheLine;
    size_ += count;
  }

  /// Spreads the queue over this many steps of the kernel.
  void start(Index steps) {
    cursor = {lines_.data(), lines_.data() + size_,
              int(ceil_div(Index(size_), std::max<Index>(steps, 1)))};
  }

  Cursor cursor;

 private:
  std::vector<std::uintptr_t> lines_;
  std::size_t size_ = 0;
};

}  // namespace pcakit
