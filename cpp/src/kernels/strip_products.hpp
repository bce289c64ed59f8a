// Products of a sparse column with a narrow dense strip of the same rows.
#pragma once

#include <cstdint>

#include "kernels/simd.hpp"

namespace pcakit {

/// A row of a strip is this many vectors, whose sums all stay in registers.
constexpr int kStripVectors = 8;

template <class T>
constexpr Index kStripWidth = kStripVectors * kLanes<T>;

template <class T>
struct StripEntry {
  std::uint32_t offset;  ///< Where its row starts in a strip.
  T value;
};

/// sums[j] = Σ value·strip[offset + j] over the entries, for each j under kStripWidth<T>.
template <class T>
PCAKIT_INLINE void times_strip(const StripEntry<T>* entry, Index count, const T* strip, T* sums) {
  Vec<T> held[kStripVectors] = {};
#pragma GCC unroll 1
  for (const StripEntry<T>* end = entry + count; entry < end; ++entry) {
    const T* row = strip + entry->offset;
#pragma GCC unroll 8
    for (int v = 0; v < kStripVectors; ++v)
      held[v] += entry->value * load<Vec<T>>(row + v * kLanes<T>);
  }
#pragma GCC unroll 8
  for (int v = 0; v < kStripVectors; ++v) store(sums + v * kLanes<T>, held[v]);
}

}  // namespace pcakit
