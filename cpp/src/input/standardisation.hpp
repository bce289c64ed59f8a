// How the stored numbers become the matrix that the solvers see.
#pragma once

#include "input/number.hpp"
#include "runtime/common.hpp"
#include "runtime/memo.hpp"

namespace pcakit {

template <class T>
struct Rounded;

/// Entry x of column j, in a row of weight w, stands for √w·((x − shift[j]) − offset[j])·scale[j].
///
/// The shift is always subtracted from the stored numbers. The offset is no larger than a few
/// standard deviations, so sparse data can subtract it after multiplying, and stay sparse.
struct Standardisation {
  static Standardisation identity(Index cols) {
    return {Array::Zero(cols), Array::Zero(cols), Array::Ones(cols)};
  }

  /// Entry x of column j, before its row's weight.
  template <class S>
  double operator()(Index j, S x) const {
    return (deviation(x, shift[j]) - offset[j]) * scale[j];
  }

  /// The same for some of the columns.
  Standardisation of_columns(const std::vector<Index>& cols) const {
    return {shift(cols), offset(cols), scale(cols), weights};
  }

  /// The arrays must not change after this has been called.
  template <class T>
  const Rounded<T>& rounded() const {
    return forms.get<Rounded<T>>(*this);
  }

  Array shift, offset, scale;
  const double* weights = nullptr;
  Memo forms{};
};

/// A Standardisation in the arithmetic of T, for the dense kernels: x stands for
/// (x − centre[j])·scale[j] − centre_error[j], where the last term is what T rounds off the centre.
template <class T>
struct Rounded {
  static constexpr Index kPadding = kLanes<float>;

  explicit Rounded(const Standardisation& s) : table(s.shift.size() + kPadding, 3) {
    // Products with data that is not yet scaled must stay far inside the range of T.
    const double limit = std::ldexp(1.0, std::numeric_limits<T>::max_exponent / 3);
    const double *shift = s.shift.data(), *offset = s.offset.data(), *factor = s.scale.data();
    T* __restrict centres = &table(0, 0), * __restrict scales = &table(0, 1);
    T* __restrict centre_errors = &table(0, 2);
    Index others = 0, extremes = 0;
    for (Index j = 0, p = s.shift.size(); j < p; ++j) {
      const T nearest = T(shift[j] + offset[j]);
      centres[j] = nearest, scales[j] = T(factor[j]);
      centre_errors[j] = T(((shift[j] - nearest) + offset[j]) * factor[j]);
      others += factor[j] != 1;
      extremes += (factor[j] > limit) | ((factor[j] > 0) & (factor[j] < 1 / limit));
    }
    table.bottomRows(kPadding).setZero();
    scales_anything = others > 0, can_scale_afterwards = extremes == 0;
  }

  auto centre() const { return table.col(0).head(table.rows() - kPadding); }
  auto scale() const { return table.col(1).head(table.rows() - kPadding); }
  auto centre_error() const { return table.col(2).head(table.rows() - kPadding); }

  Eigen::Array<T, Eigen::Dynamic, 3> table;  ///< Each column ends in a vector of zeros.
  bool scales_anything, can_scale_afterwards;
};

}  // namespace pcakit
