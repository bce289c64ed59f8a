// Overlaps the memory traffic of the next tile with the arithmetic on this one.
#pragma once

#include <vector>

#include "kernels/simd.hpp"
#include "runtime/common.hpp"

namespace pcakit {

PCAKIT_INLINE void fetch_ahead(const void* reading, Index bytes) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(reading) + bytes));
}

/// A queue of runs of memory, which a kernel fetches at an even pace from its inner loop.
class Lookahead {
  struct Run {
    std::uintptr_t begin, end;
  };
  /// Ends every queue: a run that is never left, and has no pace.
  static constexpr std::uintptr_t kEndless = ~std::uintptr_t(0);

 public:
  /// The kernel's copy, small enough to live in registers.
  class Cursor {
   public:
    /// Fetches up to `Count` cache lines.
    template <int Count = 1>
    PCAKIT_INLINE void step() {
#pragma GCC unroll 16
      for (int i = 0; i < Count; ++i, at_ += pace_) {
        __builtin_prefetch(reinterpret_cast<const void*>(at_), 0, 2);
      }
      if (__builtin_expect(at_ < run_->end, 1)) return;
      at_ = (++run_)->begin;
      if (run_->end == kEndless) pace_ = 0;
    }

   private:
    friend Lookahead;
    // Fetching an address that is not mapped is slow, so an idle cursor rests on one that is.
    static constexpr Run kIdle{0, kEndless};
    const Run* run_ = &kIdle;
    std::uintptr_t at_ = reinterpret_cast<std::uintptr_t>(&kIdle), pace_ = 0;
  };

  void clear() {
    runs_.clear();
    bytes_ = 0;
    cursor = {};
  }

  void add(const void* first, Index bytes) {
    const auto address = reinterpret_cast<std::uintptr_t>(first);
    // Field by field: copying a whole Run would wait for every store before it.
    if (runs_.empty() || runs_.back().end != address)
      runs_.emplace_back().begin = address / kCacheLine * kCacheLine;
    runs_.back().end = address + bytes;
    bytes_ += bytes;
  }

  /// Spreads the queue over this many fetches.
  void start(Index fetches) {
    if (runs_.empty()) return;
    const Index bytes = bytes_ + Index(runs_.size()) * kCacheLine;
    runs_.emplace_back().begin = cursor.at_;
    runs_.back().end = kEndless;
    cursor.run_ = runs_.data();
    cursor.at_ = runs_.front().begin;
    cursor.pace_ = std::min<Index>(ceil_div(bytes, std::max<Index>(fetches, 1)), kCacheLine);
  }

  Cursor cursor;

 private:
  std::vector<Run> runs_;
  Index bytes_ = 0;
};

}  // namespace pcakit
