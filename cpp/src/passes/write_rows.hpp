// From panels to the caller's buffer.
#pragma once

#include "kernels/panels.hpp"
#include "pcakit/data.hpp"

namespace pcakit {

/// Writes `tile` plus the one row `bias` into `out` from `first_row` on, and clears the tile.
/// Returns whether every number is finite.
template <class Out, class T>
bool write_rows_as(Panels<T>& tile, const Panels<T>& bias, Index first_row, const Output& out) {
  constexpr Index W = kLanes<T>;
  const Index rows = tile.rows(), row_stride = out.row_stride, col_stride = out.col_stride;
  Vec<T> poison{};  // 0·x is NaN unless x is finite
  for (Index top = 0; top < rows; top += 8) {
    const Index bottom = std::min(rows, top + 8);
    for (Index col = 0; col < tile.cols(); col += W) {
      const Index lanes = std::min(W, tile.cols() - col);
      const auto added = load<Vec<T>>(bias.at(0, col));
      T* from = tile.at(top, col);
      Out* to = static_cast<Out*>(out.data) + (first_row + top) * row_stride + col * col_stride;
      Vec<T> zeros{};
      for (Index row = top; row < bottom; ++row, from += W, to += row_stride) {
        const Vec<T> x = load<Vec<T>>(from) + added;
        store(from, Vec<T>{});
        zeros += x * 0;
        if (std::is_same_v<Out, T> && lanes == W && col_stride == 1) {
          store(to, x);
        } else {
#pragma GCC unroll 16
          for (Index i = 0; i < W; ++i) {
            if (i < lanes) to[i * col_stride] = Out(x[i]);
          }
        }
      }
      poison += zeros;
    }
  }
  bool finite = true;
  for (Index i = 0; i < W; ++i) finite &= poison[i] == 0;
  return finite;
}

template <class T>
bool write_rows(Panels<T>& tile, const Panels<T>& bias, Index first_row, const Output& out) {
  return out.is_float ? write_rows_as<float>(tile, bias, first_row, out)
                      : write_rows_as<double>(tile, bias, first_row, out);
}

}  // namespace pcakit
