// A thin product with a LineMatrix.
#pragma once

#include "passes/line_matrix.hpp"

namespace pcakit {

/// B·V + biasᵀ, a tile of rows at a time.
template <class T>
class LineProduct {
 public:
  using Scratch = typename LineMatrix<T>::Scratch;

  LineProduct(const LineMatrix<T>& b, Index rows, const DenseRef& v, const Array& bias)
      : b_(b), k_(v.cols()), bias_(bias) {
    if (b.transposed()) {
      v_sums_ = v.colwise().sum().transpose();
    } else {
      bias_ -= v.transpose().lazyProduct(b.remainder().matrix()).array();
    }
    const bool scaled = !b.transposed() && (b.scale() != 1).any();
    if (scaled) own_v_ = (b.scale().matrix().asDiagonal() * v).template cast<T>();
    if constexpr (std::is_same_v<T, double>) {
      v_ = {v.data(), v.outerStride()};
    } else if (!scaled) {
      own_v_ = v.cast<T>();
    }
    if (own_v_.size() > 0) v_ = {own_v_.data(), v.rows()};

    // One group of columns takes the data as fast as memory gives it, in long streams. Several
    // groups read each slab again from the L1 cache, and fetch the next meanwhile.
    const bool streams = k_ <= kWidestGroup;
    slab_ = b.rows_are_lines() ? 4096 / Index(streams ? 1 : sizeof(T)) : streams ? 8 : 12;
    looks_ahead_ = !streams && likely_out_of_cache(rows, v.rows());
  }

  /// Adds the share of D[rows, cols] to `product`. The rows to come are `next`.
  void add(Range rows, Range next, Range cols, ColumnBuffer<T>& product, Scratch& scratch) const {
    const Tiling slabs{cols, slab_};
    if (looks_ahead_ && b_.rows_are_lines()) b_.queue(next, cols, k_, scratch.lookahead);
    for (const Range slab : slabs) {
      if (looks_ahead_ && !b_.rows_are_lines()) {
        const bool last = slab.end == cols.end;
        b_.queue(last ? next : rows, last ? slabs[0] : slabs.after(slab), k_, scratch.lookahead);
      }
      b_.add_product(rows, slab, false, v_.from(slab.begin, 0), k_, product.columns(), scratch);
    }
  }

  /// Turns these rows of D·V into those of the result.
  void finish(Range rows, ColumnBuffer<T>& product) const {
    const auto part = [&](const Array& a) { return a.segment(rows.begin, rows.size()); };
    for (Index j = 0; j < k_; ++j) {
      auto column = product.top(rows.size()).col(j);
      if (b_.transposed()) {
        const auto scaled = column.template cast<double>() * part(b_.scale());
        column = (scaled - v_sums_[j] * part(b_.remainder()) + bias_[j]).template cast<T>();
      } else {
        column += T(bias_[j]);
      }
    }
  }

 private:
  const LineMatrix<T>& b_;
  const Index k_;
  Array bias_, v_sums_;
  Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic> own_v_;
  Columns<const T> v_{};
  Index slab_;
  bool looks_ahead_;
};

}  // namespace pcakit
