// What each route is forecast to cost, in the multiply-adds of runtime/tuning.hpp.
#pragma once

#include "matrix/standardised_matrix.hpp"
#include "pca/shape.hpp"

namespace pcakit {

struct Costs {
  /// Of forming the matrix, and of solving it densely.
  double forming(bool as_int16 = false) const;
  double dense() const;
  /// Of Lanczos, if the spectrum decays.
  double on_data() const;
  double on_matrix() const;

  /// What Lanczos may spend before it gives way to the next route.
  double data_budget() const;
  double matrix_budget() const;
  /// Whether Lanczos is likely to beat the dense solver on this matrix, now that it can be seen.
  bool lanczos_pays_on(const ColMatrix& matrix) const;

  /// Whether Lanczos on the data works with A·Aᵀ rather than AᵀA.
  bool iterates_transposed() const;
  /// The operators for Lanczos. The caller supplies their `apply`.
  SymmetricOperator data_operator() const;
  SymmetricOperator matrix_operator() const;

  const Shape& shape;
  Request request;
  Precision precision;
};

}  // namespace pcakit
