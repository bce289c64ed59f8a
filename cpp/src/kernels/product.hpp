// The register-tile kernel, and the three products built on it.
#pragma once

#include "kernels/int16_pairs.hpp"
#include "kernels/lookahead.hpp"
#include "kernels/panels.hpp"

namespace pcakit {

/// The cache lines that a tile asks for in each step of kLanes<T> rows: what memory can deliver.
template <class T>
constexpr int fetches_per_step(int vectors) {
  return std::max(1, kLanes<T> * kTileRows * vectors / 12);
}

/// Gives `sink` the products over `depth` for the tile at (row, col): kTileRows rows by Vectors
/// vectors of AᵀB if Transposed, else of AB. Numbers of A are broadcast, and rows of B are vectors.
template <bool Transposed, int Vectors, bool Fused = false, class T, class Sink>
void register_tile(const Panels<T>& a, const Panels<T>& b, Range depth, Index row, Index col,
                   Sink& sink, Lookahead::Cursor& lookahead) {
  if constexpr (std::is_same_v<T, Int16Pair> && kMayFusePairs && !Fused) {
    if (cpu_fuses_pairs())
      return register_tile<Transposed, Vectors, true>(a, b, depth, row, col, sink, lookahead);
  }
  constexpr int W = kLanes<T>;
  const Index a_stride = a.stride(), b_stride = b.stride();
  const T* left = Transposed ? a.at(depth.begin, row) : a.at(row, depth.begin);
  const T* right = b.at(depth.begin, col);
  Lookahead::Cursor cursor = lookahead;

  // It takes eight independent sums to hide the latency of a multiply-add.
  constexpr int kChains = kTileRows * Vectors < 8 ? 2 : 1;
  Vec<T> chains[kChains][kTileRows][Vectors] = {};
  const auto add_row = [&](int d, int chain) __attribute__((always_inline)) {
    Vec<T> y[Vectors];
#pragma GCC unroll 3
    for (int v = 0; v < Vectors; ++v) y[v] = load<Vec<T>>(right + v * b_stride + d * W);
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) {
      const T x = Transposed ? left[i / W * a_stride + d * W + i % W] : left[i * W + d];
#pragma GCC unroll 3
      for (int v = 0; v < Vectors; ++v) {
        if constexpr (std::is_same_v<T, Int16Pair>) {
          add_dot_pairs<Fused>(chains[chain][i][v], x + Vec<T>{}, y[v]);
        } else if constexpr (std::is_same_v<T, ByteQuad>) {
          chains[chain][i][v] += dot_quads(x + Vec<T>{}, y[v]);
        } else {
          chains[chain][i][v] += x * y[v];
        }
      }
    }
  };
  for (Index steps = depth.size() / W; steps > 0; --steps) {
    cursor.step<fetches_per_step<T>(Vectors)>();
    // A full tile leaves no register spare, and unrolling it makes compilers load operands twice.
    if constexpr (Vectors == kTileVectors) {
#pragma GCC unroll 1
      for (int d = 0; d < W; ++d) add_row(d, d % kChains);
    } else {
#pragma GCC unroll 16
      for (int d = 0; d < W; ++d) add_row(d, d % kChains);
    }
    left += Transposed ? W * W : a_stride;
    right += W * W;
  }
#pragma GCC unroll 1
  for (int d = 0, rest = int(depth.size() % W); d < rest; ++d) add_row(d, 0);
  lookahead = cursor;
  sink.template take<kTileRows, Vectors>(
      row, col, [&](int i, int v) __attribute__((always_inline)) {
        return kChains == 2 ? chains[0][i][v] + chains[kChains - 1][i][v] : chains[0][i][v];
      });
}

/// One register tile, as wide as it can be up to column `end`.
template <bool Transposed, class T, class Sink>
PCAKIT_INLINE void widest_tile(const Panels<T>& a, const Panels<T>& b, Range depth, Index row,
                               Range cols, Sink& sink, Lookahead::Cursor& lookahead) {
  const Index vectors = ceil_div(cols.size(), kLanes<T>);
  if (vectors >= 3)
    return register_tile<Transposed, 3>(a, b, depth, row, cols.begin, sink, lookahead);
  if (vectors == 2)
    return register_tile<Transposed, 2>(a, b, depth, row, cols.begin, sink, lookahead);
  register_tile<Transposed, 1>(a, b, depth, row, cols.begin, sink, lookahead);
}

/// The longest run of products that is summed in T. It keeps a tile's columns of B in the L1 cache,
/// bounds the rounding of floats, and keeps sums of products of bytes exact in them.
constexpr Index kDepth = 256;

/// The next group of columns from `begin`. Four vectors go as two and two, since a tile of
/// one vector loads more than it multiplies.
template <class T>
Range column_group(Index begin, Index end) {
  const Index vectors = ceil_div(end - begin, kLanes<T>) == 4 ? 2 : kTileVectors;
  return {begin, std::min(end, begin + vectors * kLanes<T>)};
}

/// c[rows, :] += (AᵀB if Transposed, else AB)[rows, :]
template <bool Transposed, class T, class Sum>
void add_product(const Panels<T>& a, const Panels<T>& b, Range rows, Panels<T, Sum>& c,
                 Lookahead::Cursor& lookahead) {
  const Index total = Transposed ? a.rows() : a.cols();
  for (Index d = 0; d < total; d += kDepth) {
    const Range depth{d, std::min(total, d + kDepth)};
    for (Range cols{0, 0}; (cols = column_group<T>(cols.end, b.cols())).size() > 0;) {
      for (Index row = rows.begin; row < rows.end; row += kTileRows) {
        widest_tile<Transposed>(a, b, depth, row, cols, c, lookahead);
      }
    }
  }
}

/// Gives `sink` all of AB, row after row. A has at most kDepth columns.
template <class T, class Sink>
void write_product(const Panels<T>& a, const Panels<T>& b, Sink& sink,
                   Lookahead::Cursor& lookahead) {
  for (Index row = 0; row < a.rows(); row += kTileRows) {
    for (Range cols{0, 0}; (cols = column_group<T>(cols.end, b.cols())).size() > 0;) {
      widest_tile<false>(a, b, {0, a.cols()}, row, cols, sink, lookahead);
    }
  }
}

/// c[:, columns] += AᵀA[:, columns], on and below the diagonal. A has at most kDepth rows.
template <class T, class Sink>
void add_scatter(const Panels<T>& a, Range columns, Sink& c, Lookahead::Cursor& lookahead) {
  for (Range cols{0, columns.begin}; (cols = column_group<T>(cols.end, columns.end)).size() > 0;) {
    // The padding holds a last tile only if tiles start at multiples of their height.
    for (Index row = cols.begin / kTileRows * kTileRows; row < a.cols(); row += kTileRows) {
      const Range below{cols.begin, std::min(cols.end, row + kTileRows)};
      widest_tile<true>(a, a, {0, a.rows()}, row, below, c, lookahead);
    }
  }
}

/// The kernel's fetches in a product of this shape, for pacing a Lookahead.
template <class T>
Index kernel_fetches(Index rows, Index cols, Index depth) {
  const Index vectors = ceil_div(cols, kLanes<T>);
  const Index across =
      vectors / kTileVectors * fetches_per_step<T>(kTileVectors) +
      (vectors % kTileVectors ? fetches_per_step<T>(int(vectors % kTileVectors)) : 0);
  return ceil_div(rows, kTileRows) * across * (depth / kLanes<T>);
}

}  // namespace pcakit
