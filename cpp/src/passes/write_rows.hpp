// From panels to the caller's buffer.
#pragma once

#include "kernels/panels.hpp"
#include "pcakit/data.hpp"

namespace pcakit {

/// Writes `tile` plus the one row `bias` into `out` at (first_row, first_col), and clears the tile.
/// Returns whether every number is finite.
template <class Out, class T>
bool write_rows_as(Panels<T>& tile, const Panels<T>& bias, Index first_row, Index first_col,
                   const Output& out) {
  constexpr Index W = kLanes<T>;
  const Index rows = tile.rows(), row_stride = out.row_stride, col_stride = out.col_stride;
  Vec<T> poison{};  // 0·x is NaN unless x is finite
  const auto take = [&](T* from, Vec<T> added) {
    const Vec<T> x = load<Vec<T>>(from) + added;
    store(from, Vec<T>{});
    return x;
  };
  const auto target = [&](Index row, Index col) {
    return static_cast<Out*>(out.data) + (first_row + row) * row_stride +
           (first_col + col) * col_stride;
  };
  // If memory runs down the columns, whole squares are turned and written as vectors.
  const Index turned = row_stride == 1 ? rows / W * W : 0;
  for (Index col = 0; turned > 0 && col < tile.cols(); col += W) {
    const Index lanes = std::min(W, tile.cols() - col);
    const auto added = load<Vec<T>>(bias.at(0, col));
    for (Index top = 0; top < turned; top += W) {
      Vec<T> square[W], zeros{};
#pragma GCC unroll 16
      for (Index i = 0; i < W; ++i)
        square[i] = take(tile.at(top + i, col), added), zeros += square[i] * 0;
      poison += zeros;
      transpose<T>(square);
#pragma GCC unroll 16
      for (Index j = 0; j < W; ++j) {
        if (j < lanes) store(target(top, col + j), __builtin_convertvector(square[j], Vec<Out, W>));
      }
    }
  }
  for (Index top = turned; top < rows; top += 8) {
    const Index bottom = std::min(rows, top + 8);
    for (Index col = 0; col < tile.cols(); col += W) {
      const Index lanes = std::min(W, tile.cols() - col);
      const auto added = load<Vec<T>>(bias.at(0, col));
      T* from = tile.at(top, col);
      Out* to = target(top, col);
      Vec<T> zeros{};
      for (Index row = top; row < bottom; ++row, from += W, to += row_stride) {
        const Vec<T> x = take(from, added);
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
bool write_rows(Panels<T>& tile, const Panels<T>& bias, Index first_row, Index first_col,
                const Output& out) {
  return out.is_float ? write_rows_as<float>(tile, bias, first_row, first_col, out)
                      : write_rows_as<double>(tile, bias, first_row, first_col, out);
}

}  // namespace pcakit
