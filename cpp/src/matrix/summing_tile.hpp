// A tile of the first pass.
#pragma once

#include "input/tile_reader.hpp"
#include "input/weights.hpp"
#include "kernels/product.hpp"
#include "kernels/sum_chains.hpp"
#include "matrix/standardised_matrix.hpp"

namespace pcakit {

/// A tile, and the running sums of the columns that have gone through it, if they are wanted.
template <class T>
class SummingTile {
 public:
  using Number = T;

  SummingTile(Index rows, Index cols, Index summed) : tile_(rows, cols), sums_(3, summed) {}

  /// A tile in the L1 cache is best. Failing that, a deep one repays the kernel's set-up.
  static Index rows_for(Index cols, ScatterPrecision products) {
    const Index in_l1 = kL1Bytes / 2 / (cols * Index(sizeof(T))) / 16 * 16;
    return in_l1 < 128 && products != ScatterPrecision::none ? kDepth
                                                             : std::clamp<Index>(in_l1, 16, kDepth);
  }

  /// How many prefetches the kernel issues while it forms a tile's scatter matrix.
  static Index fetches_for(Index rows, Index cols) {
    return (kernel_fetches<T>(cols, cols, rows) + 1) / 2;
  }

  void read(const TileReader<T>& reader, Range rows, Range cols, const double* weights) {
    reader.read(rows, cols, tile_);
    if (sums_.cols() == 0) return;
    if (!weights) return add_sums([](Index) { return T(1); });
    const auto roots = root_weights<T>(weights, rows);
    add_sums([&](Index row) { return roots[row]; });
  }

  void add_scatter_to(PanelSums<T>& scatter, Range cols, Lookahead::Cursor& lookahead) const {
    add_scatter(tile_, cols, scatter, lookahead);
  }

  const Panels<T>& tile() const { return tile_; }
  PanelSums<T>& sums() { return sums_; }

 private:
  // Floats go in short runs, so that these sums can measure the rounding of the kernel's.
  template <class Root>
  void add_sums(const Root& root) {
    constexpr Index W = kLanes<T>, kRun = std::is_same_v<T, float> ? 64 : kDepth;
    const Index rows = round_up(tile_.rows(), 4);  // padded with zeros
    for (Index col = 0; col < tile_.cols(); col += W) {
      const T* panel = tile_.at(0, col);
      for (Index top = 0; top < rows; top += kRun) {
        SumChains<T> chains;
        for (Index row = top; row < std::min(rows, top + kRun); row += 4) {
#pragma GCC unroll 4
          for (int i = 0; i < 4; ++i)
            chains.add(i, root(row + i), load<Vec<T>>(panel + (row + i) * W));
        }
#pragma GCC unroll 3
        for (int i = 0; i < 3; ++i) {
          alignas(kCacheLine) T run[W];
          store(run, chains.total(i));
          add_lanes(sums_.at(i, col), run);
        }
      }
    }
  }

  Panels<T> tile_;
  PanelSums<T> sums_;
};

}  // namespace pcakit
