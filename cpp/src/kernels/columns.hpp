// The column-major layout, for kernels whose vectors run down the columns.
#pragma once

#include "kernels/panels.hpp"

namespace pcakit {

template <class T>
struct Columns {
  T* operator[](Index j) const { return first + j * stride; }
  Columns from(Index row, Index col) const { return {first + row + col * stride, stride}; }

  T* first;
  Index stride;
};

/// A matrix of zeros, with a vector of room before each column and kOverrun rows after it.
template <class T>
class ColumnBuffer {
 public:
  static constexpr Index kOverrun = 4;

  ColumnBuffer(Index rows, Index cols)
      : cols_(cols),
        stride_(round_up(rows + kOverrun, kLanes<T>) + kLanes<T>),
        data_(cols * stride_) {}

  Columns<T> columns() { return {data_.get() + kLanes<T>, stride_}; }
  Columns<const T> factors() const { return {data_.get() + kLanes<T>, stride_}; }
  auto top(Index rows) {
    using Numbers = Eigen::Array<T, Eigen::Dynamic, Eigen::Dynamic>;
    return Eigen::Map<Numbers, 0, Eigen::OuterStride<>>(columns().first, rows, cols_, {stride_});
  }
  void set_zero() { std::fill_n(data_.get(), cols_ * stride_, T(0)); }

 private:
  Index cols_, stride_;
  AlignedBuffer<T> data_;
};

}  // namespace pcakit
