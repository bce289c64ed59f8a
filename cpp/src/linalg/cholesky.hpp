// Cholesky factorisations and triangular solves.
#pragma once

#include <vector>

#include "runtime/threads.hpp"

namespace pcakit {

/// The leading rows of R in RᵀR = S[order, order].
struct PartialCholesky {
  std::vector<Index> order;
  ColMatrix rows;
};

/// Takes the largest pivot each time, for as long as it stands clear of the rounding in S.
///
/// A pivot is what is left of a column after regressing it, with coefficients w, on those before.
/// Errors in S reach it multiplied by 1 + ‖w‖², so it must exceed `floor` times that. It takes
/// `most` pivots at the most.
PartialCholesky pivoted_cholesky(const ColMatrix& s, double floor, Threads& threads,
                                 Index most = Eigen::NumTraits<Index>::highest());

/// R⁻¹, for upper triangular R with RᵀR = S. Throws NotConverged unless S is positive definite.
ColMatrix inverse_cholesky(const ColMatrix& s, Threads& threads);

/// R⁻¹·B and R⁻ᵀ·B, for upper triangular R.
ColMatrix solve_upper(const MatrixRef& r, ColMatrix b, Threads& threads);
ColMatrix solve_upper_transposed(const MatrixRef& r, ColMatrix b, Threads& threads);

}  // namespace pcakit
