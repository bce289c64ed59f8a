// A thin product with a ContiguousMatrix.
#pragma once

#include "matrix/contiguous_matrix.hpp"
#include "matrix/multiplier.hpp"

namespace pcakit {

/// A Multiplier as columns of T, with the data's scale and its centre's error folded in.
template <class T>
struct ColumnMultiplier {
  ColumnMultiplier(const Multiplier& m, const ContiguousMatrix<T>& b) : bias(m.bias) {
    if (b.transposed()) {
      sums = m.v.colwise().sum().transpose();
    } else {
      bias -= m.v.transpose().lazyProduct(b.centre_error().matrix()).array();
    }
    const bool scaled = !b.transposed() && b.is_scaled();
    if (scaled) own = (b.scale().matrix().asDiagonal() * m.v).template cast<T>();
    if constexpr (std::is_same_v<T, double>) {
      v = {m.v.data(), m.v.outerStride()};
    } else if (!scaled) {
      own = m.v.cast<T>();
    }
    if (own.size() > 0) v = {own.data(), own.rows()};
  }

  Columns<const T> v{};
  Array bias, sums;
  Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic> own;  // unless V serves as it is
};

/// B·V + biasᵀ, a tile of rows at a time.
template <class T>
class ContiguousProduct {
 public:
  using Scratch = typename ContiguousMatrix<T>::Scratch;

  ContiguousProduct(const ContiguousMatrix<T>& b, Index rows, const Multiplier& m)
      : b_(b), m_(m.forms.get<ColumnMultiplier<T>>(m, b)), k_(m.v.cols()) {
    // One group of columns takes the data as fast as memory gives it. Several groups read each slab
    // again from the L1 cache.
    const bool streams = k_ <= kWidestGroup;
    slab_ = b.rows_are_lines() ? 4096 / Index(streams ? 1 : sizeof(T))
                               : std::max<Index>(streams ? 16 : 12, 8192 / (rows * sizeof(T)));
  }

  /// Adds the share of D[rows, cols] to `product`.
  void add(Range rows, Range cols, ColumnBuffer<T>& product, Scratch& scratch) const {
    for (const Range slab : Tiling{cols, slab_}) {
      b_.add_product(rows, slab, false, m_.v.from(slab.begin, 0), k_, product.columns(), scratch);
    }
  }

  /// Turns these rows of D·V into those of the result.
  void finish(Range rows, ColumnBuffer<T>& product) const {
    const auto part = [&](const auto& a) { return a.segment(rows.begin, rows.size()); };
    for (Index j = 0; j < k_; ++j) {
      auto column = product.top(rows.size()).col(j);
      if (b_.transposed()) {
        const auto scaled = column.template cast<double>() * part(b_.scale());
        column = (scaled - m_.sums[j] * part(b_.centre_error()) + m_.bias[j]).template cast<T>();
      } else {
        column += T(m_.bias[j]);
      }
    }
  }

 private:
  const ContiguousMatrix<T>& b_;
  const ColumnMultiplier<T>& m_;
  const Index k_;
  Index slab_;
};

}  // namespace pcakit
