// Products of one sparse line with a dense matrix.
#pragma once

#include <vector>

#include "kernels/panels.hpp"

namespace pcakit {

/// A stored entry costs about as much time as this many multiply-adds of the dense kernel.
constexpr double kEntryCost = 24;

/// The entries are the caller's own where those serve as they are, and else lie in the buffers.
template <class T>
struct SparseLine {
  explicit SparseLine(Index width) : index_buffer(width), value_buffer(width) {}
  const std::uint32_t* index = nullptr;
  const T* value = nullptr;
  Index size = 0;
  std::vector<std::uint32_t> index_buffer;
  std::vector<T> value_buffer;
};

/// A matrix with each row padded to whole vectors, since a sparse entry selects a row.
template <class T>
class VectorRows {
 public:
  VectorRows(Index rows, Index cols)
      : rows_(rows),
        cols_(cols),
        stride_(round_up(cols, kLanes<T>)),
        data_(round_up(rows, kLanes<T>) * stride_) {}
  explicit VectorRows(const DenseRef& m) : VectorRows(m.rows(), m.cols()) {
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

  /// Sets a row to `factor` times the first row of `other`.
  void set_row(Index row, T factor, const VectorRows& other) {
    for (Index j = 0; j < stride_; j += kLanes<T>)
      store(at(row, j), factor * load<Vec<T>>(other.at(0, j)));
  }

 private:
  Index rows_, cols_, stride_;
  AlignedBuffer<T> data_;
};

/// Calls visit(first column, count) with the count of vectors as a type, four at most at a time.
template <class T, class Visit>
PCAKIT_INLINE void for_each_vector_group(Index stride, const Visit& visit) {
  Index col = 0;
  for (; col + 4 * kLanes<T> <= stride; col += 4 * kLanes<T>) {
    visit(col, std::integral_constant<int, 4>());
  }
  if (col + 2 * kLanes<T> <= stride) {
    visit(col, std::integral_constant<int, 2>());
    col += 2 * kLanes<T>;
  }
  if (col < stride) visit(col, std::integral_constant<int, 1>());
}

/// t += line·V
template <class T>
void gather(const SparseLine<T>& line, const VectorRows<T>& v, T* t) {
  const Index stride = v.stride(), size = line.size;
  for_each_vector_group<T>(stride, [&](Index col, auto count) {
    Vec<T> sums[2][count] = {};  // two chains of additions, to hide their latency
    const auto add = [&](Index e, Vec<T>* sum) {
      const T* row = v.at(line.index[e], col);
      for (int i = 0; i < count; ++i) sum[i] += line.value[e] * load<Vec<T>>(row + i * kLanes<T>);
    };
    for (Index e = 0; e + 1 < size; e += 2) add(e, sums[0]), add(e + 1, sums[1]);
    if (size % 2) add(size - 1, sums[0]);
    for (int i = 0; i < count; ++i) {
      T* to = t + col + i * kLanes<T>;
      store(to, load<Vec<T>>(to) + (sums[0][i] + sums[1][i]));
    }
  });
}

/// Z += lineᵀ·t
template <class T>
void spread(const SparseLine<T>& line, const T* t, VectorRows<T>& z) {
  const Index stride = z.stride(), size = line.size;
  const std::uint32_t* index = line.index;
  const T* value = line.value;
  for_each_vector_group<T>(stride, [=, first = z.at(0, 0)](Index col, auto count) {
    Vec<T> factors[count];
    for (int i = 0; i < count; ++i) factors[i] = load<Vec<T>>(t + col + i * kLanes<T>);
    for (Index e = 0; e < size; ++e) {
      T* row = first + index[e] * stride + col;
      const T x = value[e];
      for (int i = 0; i < count; ++i, row += kLanes<T>)
        store(row, load<Vec<T>>(row) + x * factors[i]);
    }
  });
}

}  // namespace pcakit
