// Regressions on a few combinations of the columns, as PCR and PLS are.
#pragma once

#include "pcakit/moments.hpp"

namespace pcakit {

/// The least-squares fits of t targets on the first 0, 1, … k of some components of p columns.
///
/// The scores are held as an orthonormal basis Q, so each component adds one term to the fit and
/// changes no other. A null component has zeros for its direction and its effects.
struct PCAKIT_API RegressionPath {
  Centre x_mean;          ///< p
  Centre y_mean;          ///< t
  Matrix directions;      ///< k × p: the centred, weighted X times row i is column i of Q.
  Matrix effects;         ///< k × t: QᵀY
  Vector residual_norms;  ///< t: √(Σ w·r²), with all k components.
  Index count = 0;        ///< Rows of positive weight.
  double weight = 0;      ///< Σ w
  double log_weight = 0;  ///< Σ log w

  /// t × p: the coefficients with the first `size` components, in the units of the data.
  Matrix coefficients(Index size) const;

  /// Rows to their predictions with the first `size` components.
  AffineMap predictor(Index size) const { return {x_mean, coefficients(size), y_mean.high}; }
};

/// Regresses the last `targets` columns of the moments on the scores X·axesᵀ of the others.
///
/// The `axes` (k × p) must give independent scores, but for rows of zeros, which are null
/// components. For PCR, they are the weights of Pca::encoder().
PCAKIT_API RegressionPath regress_on_axes(const Moments& moments, Index targets, const Matrix& axes,
                                          const Options& options = {});

}  // namespace pcakit
