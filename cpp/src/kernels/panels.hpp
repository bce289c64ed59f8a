// The memory layout that the kernel reads and writes.
#pragma once

#include <algorithm>
#include <memory>

#include "kernels/simd.hpp"
#include "runtime/common.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {

/// Zeros that start on a cache line.
template <class T>
class AlignedBuffer {
 public:
  // Aligned by hand: glibc's aligned allocations bypass its per-thread cache.
  explicit AlignedBuffer(Index size) : storage_(new T[size + kCacheLine / sizeof(T)]) {
    advise_large_pages(storage_.get(), size * Index(sizeof(T)));
    data_ =
        storage_.get() + -reinterpret_cast<std::uintptr_t>(storage_.get()) % kCacheLine / sizeof(T);
    std::fill_n(data_, size, T(0));
  }
  T* get() const { return data_; }

 private:
  std::unique_ptr<T[]> storage_;
  T* data_;
};

/// A matrix cut into panels one vector of T wide, each stored row after row, and padded with zeros
/// to whole register tiles. Sums of float products are stored as doubles in the float geometry.
template <class T, class Stored = T>
class Panels {
 public:
  static constexpr Index kWidth = kLanes<T>;
  static constexpr Index kPadding = std::max<Index>(kWidth, kTileRows);

  Panels(Index rows, Index cols)
      : rows_(rows),
        cols_(cols),
        // One cache line more, so that neighbouring panels fall in different cache sets.
        stride_(round_up(rows, kPadding) * kWidth + kCacheLine / Index(sizeof(Stored))),
        size_(stride_ * (round_up(cols, kPadding) / kWidth)),
        storage_(size_),
        data_(storage_.get()) {}

  template <class Derived>
  explicit Panels(const Eigen::MatrixBase<Derived>& matrix) : Panels(matrix.rows(), matrix.cols()) {
    for (Index left = 0; left < cols_; left += kWidth) {
      const Index lanes = std::min(kWidth, cols_ - left);
      for (Index i = 0; i < rows_; ++i) {
        for (Index j = 0; j < lanes; ++j) at(i, left)[j] = Stored(matrix.coeff(i, left + j));
      }
    }
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index stride() const { return stride_; }

  Stored* at(Index row, Index col) { return data_ + offset(row, col); }
  const Stored* at(Index row, Index col) const { return data_ + offset(row, col); }

  /// Uses only the first `rows` rows, at most as many as were allocated.
  void set_rows(Index rows) { rows_ = rows; }
  /// The same for the columns. What lies beyond them in their last panel is cleared.
  void set_cols(Index cols) {
    if (cols != cols_ && cols % kWidth != 0)
      std::fill_n(at(0, cols / kWidth * kWidth), stride_, Stored(0));
    cols_ = cols;
  }
  void set_zero() { std::fill_n(data_, size_, Stored(0)); }

  /// Adds sum(i, v) to the tile of Rows rows by Vectors vectors at (row, col).
  template <int Rows, int Vectors, class Sum>
  PCAKIT_INLINE void take(Index row, Index col, const Sum& sum) {
    // Floats go through memory: widening them where they stand makes compilers spill them earlier.
    constexpr bool kWidens = !std::is_same_v<T, Stored>;
    alignas(kCacheLine) T tile[Vectors][Rows * kWidth];
    Stored* const out = at(row, col);
    const Index stride = stride_;
#pragma GCC unroll 3
    for (int v = 0; v < Vectors; ++v) {
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) {
        Stored* const to = out + v * stride + i * kWidth;
        kWidens ? store(tile[v] + i * kWidth, sum(i, v)) : store(to, load<Vec<T>>(to) + sum(i, v));
      }
    }
    for (int v = 0; kWidens && v < Vectors; ++v) {
      for (int i = 0; i < Rows * kWidth; i += kWidth) add_lanes(out + v * stride + i, tile[v] + i);
    }
  }

  /// Adds `part`, of the same shape, and clears it for its next use.
  template <class Part>
  void absorb(Panels<T, Part>& part) {
    for (Index col = 0; col < cols_; col += kWidth) {
      Stored* __restrict to = at(0, col);
      Part* __restrict from = part.at(0, col);
      for (Index i = 0, size = round_up(rows_, kPadding) * kWidth; i < size; ++i)
        to[i] += std::exchange(from[i], Part(0));
    }
  }

  /// Copies the first `count` numbers of a row.
  void copy_row(Index row, Index count, Stored* to) const {
    Index col = 0;
    for (; col + kWidth <= count; col += kWidth)
      std::memcpy(to + col, at(row, col), kWidth * sizeof(Stored));
    std::copy_n(at(row, col), count - col, to + col);
  }

  ColMatrix to_dense() const {
    auto matrix = unwritten<ColMatrix>(rows_, cols_);
    for (Index j = 0; j < cols_; ++j) {
      const Stored* column = at(0, j);
      for (Index i = 0; i < rows_; ++i) matrix(i, j) = column[i * kWidth];
    }
    return matrix;
  }

 private:
  Index offset(Index row, Index col) const {
    return Index(std::size_t(col) / kWidth) * stride_ + row * kWidth + (col & (kWidth - 1));
  }

  Index rows_, cols_, stride_, size_;
  AlignedBuffer<Stored> storage_;
  Stored* data_;
};

/// Sums of products of T.
template <class T>
using PanelSums = Panels<T, double>;

}  // namespace pcakit
