// Products of rows that lie anywhere, and the inverses of small matrices.
#pragma once

#include "kernels/simd.hpp"

namespace pcakit {

template <int Vectors, class Factor, class Row>
PCAKIT_INLINE void add_combination_at(Index at, Index count, const Factor& factor, const Row& row,
                                      double* to) {
  constexpr Index W = kLanes<double>;
  Vec<double> sums[Vectors] = {};
  for (Index e = 0; e < count; ++e) {
    const double x = factor(e), *from = row(e) + at;
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) sums[v] += x * load<Vec<double>>(from + v * W);
  }
#pragma GCC unroll 8
  for (int v = 0; v < Vectors; ++v)
    store(to + at + v * W, load<Vec<double>>(to + at + v * W) + sums[v]);
}

/// to += Σ factor(e)·row(e) over e under `count`. The rows are `width` long, in whole vectors.
template <class Factor, class Row>
PCAKIT_INLINE void add_combination(Index width, Index count, const Factor& factor, const Row& row,
                                   double* to) {
  constexpr Index W = kLanes<double>;
  Index at = 0;
  for (; at + 8 * W <= width; at += 8 * W) add_combination_at<8>(at, count, factor, row, to);
  if (at + 4 * W <= width) add_combination_at<4>(at, count, factor, row, to), at += 4 * W;
  if (width - at == 3 * W) add_combination_at<3>(at, count, factor, row, to);
  if (width - at == 2 * W) add_combination_at<2>(at, count, factor, row, to);
  if (width - at == W) add_combination_at<1>(at, count, factor, row, to);
}

/// Calls take(e, x·row(e)) for each e under `count`. The width is in whole vectors.
template <class Row, class Take>
PCAKIT_INLINE void for_each_dot(Index width, const double* x, Index count, const Row& row,
                                const Take& take) {
  constexpr int W = kLanes<double>, kRows = 4;
  for (Index first = 0; first < count; first += kRows) {
    const double* rows[kRows];
    for (int i = 0; i < kRows; ++i) rows[i] = row(std::min(first + i, count - 1));
    Vec<double> sums[kRows] = {};
    for (Index j = 0; j < width; j += W) {
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i)
        sums[i] += load<Vec<double>>(x + j) * load<Vec<double>>(rows[i] + j);
    }
    add_across_lanes<double, kRows>(sums);
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) {
      if (first + i < count) take(first + i, sums[i / W][i % W]);
    }
  }
}

/// Where entry (i, j ≤ i) lies in a lower triangle that is packed row by row.
constexpr Index packed(Index i, Index j) { return i * (i + 1) / 2 + j; }

/// sweep() takes so many pivots at a time, and needs room for that many columns.
constexpr Index kSweptTogether = 4;

/// Replaces a packed, positive definite matrix, whose diagonal is at most 1, by minus its inverse.
/// V is a double, or a vector whose lanes hold several matrices.
///
/// This is Goodnight's sweep operator. With d a pivot and u its column, but with d − 1 in its
/// place, a sweep subtracts u·uᵀ / d from the whole matrix, and then 2 from the pivot.
template <class V>
void sweep(V* __restrict a, Index size, V* __restrict work) {
  for (Index first = 0; first < size; first += kSweptTogether) {
    V inverse[kSweptTogether] = {};
#pragma GCC unroll 4
    for (Index t = 0; t < kSweptTogether; ++t) {
      V* const u = work + t * size;
      const Index pivot = first + t;
      if (pivot >= size) {
        std::fill_n(u, size, V{});
        continue;
      }
      V earlier[kSweptTogether] = {};
      for (Index s = 0; s < t; ++s) earlier[s] = work[s * size + pivot] * inverse[s];
      for (Index i = 0, at = packed(pivot, 0); i < size; at += i < pivot ? 1 : i + 1, ++i) {
        V entry = a[at];
        for (Index s = 0; s < t; ++s) entry -= earlier[s] * work[s * size + i];
        u[i] = entry;
      }
      inverse[t] = 1 / u[pivot];
      u[pivot] -= 1;
    }
    const V *u0 = work, *u1 = u0 + size, *u2 = u1 + size, *u3 = u2 + size;
    for (Index i = 0; i < size; ++i) {
      const V c0 = u0[i] * inverse[0], c1 = u1[i] * inverse[1];
      const V c2 = u2[i] * inverse[2], c3 = u3[i] * inverse[3];
      V* const row = a + packed(i, 0);
      for (Index j = 0; j <= i; ++j)
        row[j] = row[j] - c0 * u0[j] - c1 * u1[j] - c2 * u2[j] - c3 * u3[j];
    }
    for (Index i = first; i < std::min(size, first + kSweptTogether); ++i) a[packed(i, i)] -= 2;
  }
}

/// The inverse of such a matrix, whose lower triangle entry(i, j) gives.
template <class Entry>
ColMatrix inverse_by_sweeping(Index size, const Entry& entry) {
  Array a(packed(size, 0) + kSweptTogether * size);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j <= i; ++j) a[packed(i, j)] = entry(i, j);
  }
  sweep(a.data(), size, a.data() + packed(size, 0));
  ColMatrix inverse(size, size);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j <= i; ++j) inverse(i, j) = inverse(j, i) = -a[packed(i, j)];
  }
  return inverse;
}

}  // namespace pcakit
