// Thin products with data that is read where it lies, and centred on its way into the registers.
#pragma once

#include "kernels/columns.hpp"
#include "kernels/lookahead.hpp"

namespace pcakit {

/// Some lines (rows or columns) of the centred data D, each contiguous in memory. The centre
/// belongs to the line if CentredByLine, and otherwise to the position along it. The last vector of
/// a line ends with it, so it may reach back before position 0: in the lines, and in everything
/// else that is indexed by position.
template <class T, bool CentredByLine>
struct Band {
  /// −D(line, at), since a subtraction can take only its second operand straight from memory.
  PCAKIT_INLINE Vec<T> negated(const T* start, Index line, Index at,
                               Index ahead = kFetchDistance) const {
    fetch_ahead(start + at, ahead);
    if constexpr (CentredByLine) {
      return centre[line] - load<Vec<T>>(start + at);
    } else {
      return load<Vec<T>>(centre + at) - load<Vec<T>>(start + at);
    }
  }

  /// How far ahead to fetch when one line is read after another, so as to skip any gaps.
  Index distance_along() const {
    const Index bytes = length * Index(sizeof(T));
    if (lines < 2 || bytes > 8 * kFetchDistance) return kFetchDistance;
    const auto address = [&](Index line) {
      return Index(reinterpret_cast<std::uintptr_t>(starts[line]));
    };
    const Index stride = address(1) - address(0);
    return stride == bytes ? kFetchDistance : ceil_div(kFetchDistance, bytes) * stride;
  }

  /// Clears the lanes of a vector that starts at position `at` which lie before `first`.
  static PCAKIT_INLINE Vec<T> from(Index first, Index at, Vec<T> x) {
    Vec<T> lane{};
    for (int i = 0; i < kLanes<T>; ++i) lane[i] = T(i);
    return lane >= T(int(first - at)) ? x : Vec<T>{};
  }

  const T* const* starts;
  Index lines, length;
  const T* centre;
};

/// The most columns in one register tile, and the vectors of data that go with `count` of them.
constexpr int kWidestGroup = kTileRows;
constexpr int held_for(Index count) { return count <= kTileRows - 2 ? 4 : kTileVectors; }

/// sums[j·Held + i] −= held[i]·factor(j)
template <int Count, int Held, class V, class Factor>
PCAKIT_INLINE void subtract_products(V* sums, const V (&held)[Held], const Factor& factor) {
#pragma GCC unroll 8
  for (int j = 0; j < Count; ++j) {
    const auto f = factor(j);
#pragma GCC unroll 8
    for (int i = 0; i < Held; ++i) sums[j * Held + i] -= f * held[i];
  }
}

/// c[j][line] += Σ D(line, at)·w[j][at], for j < Count. It writes a few lines past the last.
template <int Count, class T, bool ByLine>
void add_along(const Band<T, ByLine> band, Columns<const T> w, Columns<T> c) {
  constexpr int W = kLanes<T>, kLines = held_for(Count);
  // The lines of a tile lie far apart, since memory serves several long streams faster than one.
  const Index spacing = ceil_div(band.lines, kLines), ahead = band.distance_along();
  for (Index first = 0; first < spacing; ++first) {
    Index lines[kLines];
    const T* starts[kLines];
#pragma GCC unroll 8
    for (int i = 0; i < kLines; ++i) {
      lines[i] = std::min(first + i * spacing, band.lines - 1);
      starts[i] = band.starts[lines[i]];
      fetch_ahead(starts[i] + band.length - 1, ahead);  // the last vector may span two cache lines
    }
    Vec<T> sums[Count * kLines] = {};
    const auto add = [&](Index at, bool last) __attribute__((always_inline)) {
      Vec<T> held[kLines];
#pragma GCC unroll 8
      for (int i = 0; i < kLines; ++i) {
        held[i] = band.negated(starts[i], lines[i], at, ahead);
        if (last) held[i] = band.from(band.length / W * W, at, held[i]);
      }
      subtract_products<Count>(sums, held, [&](int j) { return load<Vec<T>>(w[j] + at); });
    };
    if (band.length % W != 0) add(band.length - W, true);
    for (Index at = 0; at + W <= band.length; at += W) {
      add(at, false);
    }
    add_across_lanes<T, Count * kLines>(sums);
#pragma GCC unroll 32
    for (int s = 0; s < Count * kLines; ++s) {
      c[s / kLines][first + s % kLines * spacing] += sums[s / W][s % W];
    }
  }
}

/// c[j][at] += Σ D(line, at)·w[j][line], for j < Count.
template <int Count, class T, bool ByLine>
void add_across(const Band<T, ByLine> band, Columns<const T> w, Columns<T> c) {
  constexpr int W = kLanes<T>, kVectors = held_for(Count);
  const auto add = [&](Index first, auto width, bool last) __attribute__((always_inline)) {
    constexpr int vectors = decltype(width)::value;
    const auto at = [&](int v) {
      return last ? std::min(first + v * W, band.length - W) : first + v * W;
    };
    Vec<T> sums[Count * vectors] = {};
    for (Index line = 0; line < band.lines; ++line) {
      Vec<T> held[vectors];
#pragma GCC unroll 8
      for (int v = 0; v < vectors; ++v) held[v] = band.negated(band.starts[line], line, at(v));
      subtract_products<Count>(sums, held, [&](int j) { return w[j][line]; });
    }
#pragma GCC unroll 32
    for (int s = 0; s < Count * vectors; ++s) {
      const int v = s % vectors;
      T* const to = c[s / vectors] + at(v);
      store(to, load<Vec<T>>(to) + (last ? band.from(first + v * W, at(v), sums[s]) : sums[s]));
    }
  };
  constexpr std::integral_constant<int, kVectors> all;
  Index at = 0;
  for (; at + kVectors * W <= band.length; at += kVectors * W) add(at, all, false);
  if (band.length - at > W) {
    add(at, all, true);
  } else if (at < band.length) {
    add(at, std::integral_constant<int, 1>(), true);
  }
}

/// Calls visit(first, count) for even groups of k columns, with the count as a type.
template <int Count = kWidestGroup, class Visit>
void for_each_group(Index k, const Visit& visit, Index first = 0) {
  for (; first < k && ceil_div(k - first, ceil_div(k - first, kWidestGroup)) == Count;
       first += Count) {
    visit(first, std::integral_constant<int, Count>());
  }
  if constexpr (Count > 1) for_each_group<Count - 1>(k, visit, first);
}

}  // namespace pcakit
