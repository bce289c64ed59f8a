// Products of one sparse line with a dense matrix.
#pragma once

#include <vector>

#include "kernels/panels.hpp"
#include "runtime/double_double.hpp"

namespace pcakit {

/// One row or column. It points into the caller's arrays if they need no conversion, and otherwise
/// into its own buffers.
template <class T>
struct SparseLine {
  explicit SparseLine(Index width) : index_buffer(width), value_buffer(width) {}
  const std::uint32_t* index = nullptr;
  const T* value = nullptr;
  Index size = 0;
  std::vector<std::uint32_t> index_buffer;
  std::vector<T> value_buffer;
};

/// Calls visit(first column, count, V{}) for groups of `count` vectors V, four at most, that cover
/// a row. The count is a type. Short rows take narrower vectors, so that more of them stay in
/// cache.
template <class T, int Lanes = kLanes<T>, class Visit>
PCAKIT_INLINE void for_each_vector_group(Index cols, const Visit& visit) {
  if constexpr (Lanes * sizeof(T) > 16) {
    if (2 * cols <= Lanes) return for_each_vector_group<T, Lanes / 2>(cols, visit);
  }
  Index col = 0;
  if constexpr (Lanes == kLanes<T>) {
    for (; col + 3 * Lanes < cols; col += 4 * Lanes)
      visit(col, std::integral_constant<int, 4>(), Vec<T>{});
    if (col + Lanes < cols)
      visit(col, std::integral_constant<int, 2>(), Vec<T>{}), col += 2 * Lanes;
  }
  if (col < cols) visit(col, std::integral_constant<int, 1>(), Vec<T, Lanes>{});
}

/// A matrix with each row padded to whole vectors, since a sparse entry selects a row. A vector of
/// full width can be read from the start of any row.
template <class T>
class VectorRows {
 public:
  VectorRows(Index rows, Index cols)
      : rows_(rows),
        cols_(cols),
        stride_(padded(cols)),
        data_(round_up(rows, kLanes<T>) * stride_ + kLanes<T>) {}
  explicit VectorRows(const MatrixRef& m) : VectorRows(m.rows(), m.cols()) {
    values() = m.cast<T>();
  }

  auto values() {
    using RowMajor = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    return Eigen::Map<RowMajor, 0, Eigen::OuterStride<>>(at(0, 0), rows_, cols_,
                                                         Eigen::OuterStride<>(stride_));
  }
  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index stride() const { return stride_; }
  T* at(Index row, Index col) const { return data_.get() + row * stride_ + col; }

  /// Uses only the first `rows` rows, at most as many as were allocated.
  void set_rows(Index rows) { rows_ = rows; }

  /// Sets each row to its factor times the first row of `other`.
  void set_outer(const double* factors, const VectorRows& other) {
    for_each_vector_group<T>(cols_, [&](Index col, auto count, auto vector) {
      constexpr Index kWidth = sizeof vector / sizeof(T);
      for (Index j = col; j < col + count * kWidth; j += kWidth) {
        vector = load<decltype(vector)>(other.at(0, j));
        T* to = at(0, j);
        for (Index i = 0, rows = rows_, stride = stride_; i < rows; ++i)
          store(to + i * stride, T(factors[i]) * vector);
      }
    });
  }

  static Index padded(Index cols) {
    Index width = 0;
    for_each_vector_group<T>(cols, [&](Index, auto count, auto vector) {
      width += count * Index(sizeof vector / sizeof(T));
    });
    return width;
  }

 private:
  Index rows_, cols_, stride_;
  AlignedBuffer<T> data_;
};

/// t += line·V. A long line is summed in runs, whose rounding errors are kept and added last.
template <class T>
void gather(const SparseLine<T>& line, const VectorRows<T>& v, T* t) {
  const Index size = line.size;
  for_each_vector_group<T>(v.cols(), [&](Index col, auto count, auto vector) {
    using V = decltype(vector);
    constexpr Index kWidth = sizeof(V) / sizeof(T);
    constexpr Index kRun = 256;
    DoubleDouble<V> total[count];
    for (int i = 0; i < count; ++i) total[i].high = load<V>(t + col + i * kWidth);
    for (Index first = 0; first < size; first += kRun) {
      V sums[2][count] = {};  // two chains of additions, to hide their latency
      const auto add = [&](Index e, V* sum) {
        const T* row = v.at(line.index[e], col);
        for (int i = 0; i < count; ++i) sum[i] += line.value[e] * load<V>(row + i * kWidth);
      };
      const Index end = std::min(size, first + kRun);
      for (Index e = first; e + 1 < end; e += 2) add(e, sums[0]), add(e + 1, sums[1]);
      if (end % 2) add(end - 1, sums[0]);
      for (int i = 0; i < count; ++i) {
        total[i].add(sums[0][i] + sums[1][i]);
      }
    }
    for (int i = 0; i < count; ++i) store(t + col + i * kWidth, total[i].value());
  });
}

/// Z += lineᵀ·t
template <class T>
void add_outer_product(const SparseLine<T>& line, const T* t, VectorRows<T>& z) {
  const Index stride = z.stride(), size = line.size;
  const std::uint32_t* index = line.index;
  const T* value = line.value;
  for_each_vector_group<T>(z.cols(), [=, first = z.at(0, 0)](Index col, auto count, auto vector) {
    using V = decltype(vector);
    constexpr Index kWidth = sizeof(V) / sizeof(T);
    V factors[count];
    for (int i = 0; i < count; ++i) factors[i] = load<V>(t + col + i * kWidth);
    for (Index e = 0; e < size; ++e) {
      T* row = first + index[e] * stride + col;
      const T x = value[e];
      for (int i = 0; i < count; ++i, row += kWidth) store(row, load<V>(row) + x * factors[i]);
    }
  });
}

}  // namespace pcakit
