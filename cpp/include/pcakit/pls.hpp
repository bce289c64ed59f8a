// Partial least squares: regression on the components that covary most with the targets.
#pragma once

#include "pcakit/regression_path.hpp"

namespace pcakit {

struct PlsOptions : Options {
  Index components = 1;  ///< At most the number of rows, and of columns.
  bool scale = false;    ///< Divide each column of X by its standard deviation. Y is never scaled.
  Vector divisors{};     ///< As in PcaOptions.
};

/// k components of p columns, as NIPALS defines them. With A the centred, scaled X, the scores are
/// T = A·rotationsᵀ, which are uncorrelated, and T·loadings is the part of A that they explain.
///
/// Once the fit is least squares, the remaining components are null, and all of their numbers are
/// 0.
struct PCAKIT_API Pls {
  RegressionPath path;
  Vector scale;        ///< p: the divisors; 1 when not scaling, or if constant.
  Vector deviation;    ///< p: each column's standard deviation.
  Matrix weights;      ///< k × p, orthonormal rows: each applies to what earlier scores leave of A.
  Matrix rotations;    ///< k × p
  Matrix loadings;     ///< k × p
  Vector score_norms;  ///< k: √(Σ w·t²)
  Vector explained_variance_ratio;  ///< k: the share of the variance of A.
  double divisor = 0;               ///< Of a variance: n − 1 without weights.
  Report report;

  /// Rows to their predictions with all k components. The `path` has the smaller models.
  AffineMap predictor() const { return path.predictor(weights.rows()); }

  Matrix predict(const DataView& x, const Options& options = {}) const {
    return predictor()(x, options);
  }
};

/// Takes two passes over x for each component, or four in all if the Gram matrix of wide data has
/// the digits. With many rows for each column, it is quicker to fit their Moments. y must be dense.
PCAKIT_API Pls fit_pls(const DataView& x, const DataView& y, const PlsOptions& options = {},
                       Weights weights = {});

/// From the moments of [x | y], whose last `targets` columns are y.
PCAKIT_API Pls fit_pls(const Moments& moments, Index targets, const PlsOptions& options = {});

}  // namespace pcakit
