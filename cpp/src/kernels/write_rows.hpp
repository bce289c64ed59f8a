// From panels or registers to the caller's buffer.
#pragma once

#include "kernels/panels.hpp"
#include "pcakit/data.hpp"

namespace pcakit {

/// Writes sums, plus the one row `bias`, to a part of `out`. Positions count from that part.
template <class T, class Out = T>
class RowWriter {
 public:
  static constexpr Index W = kLanes<T>;

  RowWriter(const Panels<T>& bias, Range rows, Range cols, const Output& out)
      : bias_(bias),
        rows_(rows.size()),
        cols_(cols.size()),
        row_stride_(out.row_stride),
        col_stride_(out.col_stride),
        first_(static_cast<Out*>(out.data) + rows.begin * row_stride_ + cols.begin * col_stride_) {}

  /// Takes sum(i, v) for the Rows × Vectors tile at (row, col), and drops what lies outside.
  template <int Rows, int Vectors, class Sum>
  PCAKIT_INLINE void take(Index row, Index col, const Sum& sum) {
    const Index rows = rows_ - row, row_stride = row_stride_, col_stride = col_stride_;
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const Index lanes = cols_ - col - v * W;
      const auto added = load<Vec<T>>(bias_.at(0, col + v * W));
      Out* const to = first_ + row * row_stride + (col + v * W) * col_stride;
      Vec<T> x[Rows];
      Bits zeros{};
#pragma GCC unroll 16
      for (int i = 0; i < Rows; ++i) x[i] = sum(i, v) + added, zeros |= Bits(x[i] - x[i]);
      poison_ |= zeros;
      if (rows >= Rows && lanes >= W && col_stride == 1) {
#pragma GCC unroll 16
        for (int i = 0; i < Rows; ++i) store(to + i * row_stride, converted(x[i]));
      } else {
        alignas(kCacheLine) T numbers[Rows * W];
#pragma GCC unroll 16
        for (int i = 0; i < Rows; ++i) store(numbers + i * W, x[i]);
        write_edge<Rows>(numbers, rows, lanes, to);
      }
    }
  }

  bool all_finite() const {
    bool finite = true;
    for (Index i = 0; i < W; ++i) finite &= poison_[i] == 0;
    return finite;
  }

 private:
  using Bits = decltype(Vec<T>{} < Vec<T>{});

  static PCAKIT_INLINE auto converted(Vec<T> x) { return __builtin_convertvector(x, Vec<Out, W>); }

  template <int Rows>
  void write_edge(const T* numbers, Index rows, Index lanes, Out* to) const {
    const Index row_stride = row_stride_, col_stride = col_stride_;
    for (Index j = 0; j < std::min(lanes, W); ++j) {
#pragma GCC unroll 16
      for (int i = 0; i < Rows; ++i) {
        if (i < rows) to[i * row_stride + j * col_stride] = Out(numbers[i * W + j]);
      }
    }
  }

  const Panels<T>& bias_;
  const Index rows_, cols_, row_stride_, col_stride_;
  Out* const first_;
  Bits poison_{};  // x − x is NaN unless x is finite
};

/// Moves `tile` plus the one row `bias` into `out` at (first_row, first_col), and leaves zeros.
/// Returns whether every number is finite.
template <class Tile, class T>
bool write_rows(Tile& tile, const Panels<T>& bias, Index first_row, Index first_col,
                const Output& out) {
  constexpr Index W = kLanes<T>;
  const auto write = [&](auto number) {
    RowWriter<T, decltype(number)> writer(bias, {first_row, first_row + tile.rows()},
                                          {first_col, first_col + tile.cols()}, out);
    const auto square = [&](Index row, Index col) {
      T* const from = tile.at(row, col);
      const Index step = tile.at(row + 1, col) - from;
      writer.template take<W, 1>(row, col,
                                 [=](int i, int) { return load<Vec<T>>(from + i * step); });
      // W rows of a vector each or, if they are shorter, the `step` vectors that they fill.
      for (Index i = 0; i < std::min(step, W); ++i) store(from + i * std::max(step, W), Vec<T>{});
    };
    // In the order of the buffer's memory.
    const bool down = out.row_stride == 1;
    for (Index outer = 0; outer < (down ? tile.cols() : tile.rows()); outer += W) {
      for (Index inner = 0; inner < (down ? tile.rows() : tile.cols()); inner += W) {
        square(down ? inner : outer, down ? outer : inner);
      }
    }
    return writer.all_finite();
  };
  return out.is_float ? write(float{}) : write(double{});
}

}  // namespace pcakit
