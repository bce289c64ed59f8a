// Cholesky factorisations and triangular solves.
#pragma once

#include <vector>

#include "runtime/team.hpp"

namespace pcakit {

/// The leading rows of R in RᵀR = S[order, order].
struct PartialCholesky {
  std::vector<Index> order;
  Dense rows;
};

/// Takes the largest pivot each time, for as long as it stands clear of the rounding in S.
///
/// A pivot is what is left of a column after regressing it, with coefficients w, on those before.
/// Errors in S reach it multiplied by 1 + ‖w‖², so it must exceed `floor` times that.
PartialCholesky pivoted_cholesky(const Dense& s, double floor, Team& team);

/// R⁻¹, for upper triangular R with RᵀR = S. Throws NotConverged unless S is positive definite.
Dense inverse_cholesky(const Dense& s, Team& team);

/// R⁻¹·B and R⁻ᵀ·B, for upper triangular R.
Dense solve_upper(const DenseRef& r, Dense b);
Dense solve_upper(const DenseRef& r, Dense b, Team& team);
Dense solve_upper_transposed(const DenseRef& r, Dense b, Team& team);

}  // namespace pcakit
