// A tile of the first pass for data that runs down its columns, which it keeps that way.
#pragma once

#include "input/tile_reader.hpp"
#include "input/weights.hpp"
#include "kernels/product.hpp"
#include "kernels/sum_chains.hpp"
#include "matrix/standardised_matrix.hpp"

namespace pcakit {

/// Like a SummingTile, but each entry of the scatter matrix is a dot product. Nothing is
/// transposed and no lane is idle, which is 1.6 times as fast for 3 columns.
template <class T>
class ColumnTile {
 public:
  using Number = T;

  ColumnTile(Index rows, Index cols, Index summed)
      : buffer_(rows, cols + kTileRows + kTileVectors), sums_(3, summed) {}

  /// Long columns repay adding up the lanes, and short ones stay in the L1 cache.
  static Index rows_for(Index cols, ScatterPrecision products) {
    const Index vectors = std::clamp<Index>(3 * kL1Bytes / 4 / (cols * kVectorBytes), 64, 128);
    return products == ScatterPrecision::bytes ? kDepth : vectors * W;
  }

  static Index fetches_for(Index rows, Index cols) {
    const Index tiles = ceil_div(cols, kTileRows) * (ceil_div(cols, kTileVectors) + 1) / 2;
    return kFetches * ceil_div(rows, W) * tiles;
  }

  void read(const TileReader<T>& reader, Range rows, Range cols, const double* weights) {
    reader.read_columns(rows, cols, buffer_.columns());
    length_ = round_up(rows.size(), W), cols_ = cols.size();
    if (sums_.cols() == 0) return;
    if (!weights) return add_sums([](Index) { return T(1); });
    const auto roots = root_weights<T>(weights, rows);
    add_sums([&](Index at) { return load<Vec<T>>(&roots[at]); });
  }

  void add_scatter_to(PanelSums<T>& scatter, Range cols, Lookahead::Cursor& lookahead) const {
    for (Index col = cols.begin; col < cols.end; col += kTileRows) {
      for (Index row = col; row < cols_; row += kTileVectors) {
        const Index up_to_diagonal = std::min(row + kTileVectors, cols_) - col;
        if (2 * up_to_diagonal <= kTileRows) {
          add_dots<kTileRows / 2>(row, col, scatter, lookahead);
        } else {
          add_dots<kTileRows>(row, col, scatter, lookahead);
        }
      }
    }
  }

  PanelSums<T>& sums() { return sums_; }

 private:
  static constexpr Index W = kLanes<T>;
  static constexpr int kFetches = std::max(1, kTileVectors* kVectorBytes / kCacheLine);

  /// The kTileVectors × Cols entries from (row, col).
  template <int Cols>
  void add_dots(Index row, Index col, PanelSums<T>& scatter, Lookahead::Cursor& lookahead) const {
    constexpr int kRows = kTileVectors, kCols = Cols;
    const Columns<const T> left = buffer_.factors().from(0, row),
                           right = buffer_.factors().from(0, col);
    Lookahead::Cursor cursor = lookahead;
    Vec<T> dots[kRows * kCols] = {};
#pragma GCC unroll 1
    for (Index at = 0, length = length_; at < length; at += W) {
      cursor.step<kFetches>();
      Vec<T> held[kRows];
#pragma GCC unroll 3
      for (int i = 0; i < kRows; ++i) held[i] = load<Vec<T>>(left[i] + at);
#pragma GCC unroll 8
      for (int j = 0; j < kCols; ++j) {
        const auto x = load<Vec<T>>(right[j] + at);
#pragma GCC unroll 3
        for (int i = 0; i < kRows; ++i) dots[i * kCols + j] += held[i] * x;
      }
    }
    lookahead = cursor;
    add_across_lanes<T, kRows * kCols>(dots);
    T entries[round_up(kRows * kCols, W)];
    std::memcpy(entries, dots, sizeof entries);
    for (Index i = 0; i < std::min<Index>(kRows, cols_ - row); ++i) {
      constexpr int kRun = std::min(kCols, kLanes<double>);
      for (int j = 0; j < kCols; j += kRun) {
        double* to = scatter.at(row + i, col + j);
        const auto sums = convert_lanes<double, T>(entries + i * kCols + j,
                                                   std::make_integer_sequence<int, kRun>());
        store(to, load<Vec<double, kRun>>(to) + sums);
      }
    }
  }

  template <class Root>
  void add_sums(const Root& root) {
    for (Index j = 0; j < cols_; ++j) {
      const T* column = buffer_.factors()[j];
      SumChains<T> chains;
      Index at = 0;
      while (at + 4 * W <= length_) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i, at += W) chains.add(i, root(at), load<Vec<T>>(column + at));
      }
      for (; at < length_; at += W) chains.add(0, root(at), load<Vec<T>>(column + at));
      Vec<T> totals[] = {chains.total(0), chains.total(1), chains.total(2)};
      add_across_lanes<T, 3>(totals);
#pragma GCC unroll 3
      for (int i = 0; i < 3; ++i) *sums_.at(i, j) += totals[i / W][i % W];
    }
  }

  ColumnBuffer<T> buffer_;
  Index length_ = 0, cols_ = 0;
  PanelSums<T> sums_;
};

}  // namespace pcakit
