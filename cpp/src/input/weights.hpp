// The weights of rows: their totals and their roots.
#pragma once

#include "kernels/simd.hpp"
#include "runtime/common.hpp"
#include "runtime/range.hpp"

namespace pcakit {

/// Totals over the weights above zero.
struct WeightTotals {
  Index count;
  double sum, log_sum;
  double unit = 1;  ///< Σ w·min(w, 1) / Σ w
};

/// The error for data with only `count` usable rows.
InvalidInput too_few_rows(Index count);

/// The divisor of a variance. Throws InvalidInput if the weights leave no second row to speak of.
double variance_divisor(double weight, double unit_weight);

/// Σw over the weight that counts as one row. Equal weights give a whole number.
double effective_rows(double weight, double unit_weight);

/// Throws unless every weight is finite and not negative.
WeightTotals total_weights(const double* weights, Index size);

/// √w for these rows, followed by a vector of zeros.
template <class T>
Eigen::ArrayX<T> root_weights(const double* weights, Range rows) {
  Eigen::ArrayX<T> roots(rows.size() + kLanes<float>);
  const Array exact = Eigen::Map<const Array>(weights + rows.begin, rows.size()).sqrt();
  roots.head(rows.size()) = exact.cast<T>();
  roots.tail(kLanes<float>).setZero();
  return roots;
}

}  // namespace pcakit
