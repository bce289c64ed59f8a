// One pass of EM under a covariance of rank k: the expected scatter times a few directions.
#pragma once

#include "gaps/factors.hpp"

namespace pcakit {

/// A pass of Kind::low_rank.
GapSums measure_low_rank(const GappedRows& rows, const Imputer& model, const Matrix& basis,
                         Threads& threads);

/// The results of that pass. Z is the filled rows, times the roots of their weights, and B is the
/// basis. U = Σ w·Vₘ·K·Vₘᵀ is what the fills leave out of the signal's scatter.
struct LowRankSums {
  LowRankSums(const GapSums& found, Index rank);

  ColMatrix image;         ///< Zᵀ·Z·B
  Array sums, squares;     ///< Σ w·z and Σ w·z², for each column.
  ColMatrix unseen_image;  ///< U·V
  Array unseen_squares;    ///< The diagonal of U.
  ColMatrix uncertainty;   ///< Σ w·K
  /// The variance of the squared residual Q from row to row, over its squared mean, as complete
  /// rows would have it.
  double residual_spread;
};

}  // namespace pcakit
