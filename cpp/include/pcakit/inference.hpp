// What a linear model's rows say about it: residuals, influence and standard errors.
//
// Let Q be the orthonormal basis of the weighted design: the constant, and then X·inverse_root. It
// has 1 + rank columns, of which the first is zero without an intercept. Every estimate is linear
// in z = Qᵀ·√w·y, so its variance follows from the covariance of z.
#pragma once

#include <vector>

#include "pcakit/least_squares.hpp"

namespace pcakit {

/// How the covariance of z is estimated. The definitions and corrections are those of statsmodels.
enum class ErrorType {
  hc0,      ///< Rows are independent, and have any variances.
  hc1,      ///< hc0 times n / (n − k), for k fitted parameters.
  hc2,      ///< Each squared residual is divided by 1 − leverage.
  hc3,      ///< Each is divided by the square of that.
  cluster,  ///< Only the G clusters are independent. The factor is G / (G − 1)·(n − 1) / (n − k).
  hac,      ///< Newey and West: nearby rows are correlated. Lag l has weight 1 − l / (lags + 1).
};

/// Each row's cluster, as a number from 0 to n − 1. Those of rows that do not count are not read.
using Clusters = Eigen::Matrix<Index, Eigen::Dynamic, 1, Eigen::DontAlign>;

struct ResidualOptions : Options {
  Index target = 0;  ///< Which column of y.
};

struct ErrorOptions : ResidualOptions {
  ErrorType type = ErrorType::hc3;
  Clusters clusters{};  ///< n, for ErrorType::cluster.
  Index lags = 0;       ///< For ErrorType::hac. Rows that do not count leave no gap.
};

/// One target's residuals in the n rows of the fit.
struct PCAKIT_API Residuals {
  bool counts(Index row) const { return weights.size() == 0 || weights[row] > 0; }
  double weight(Index row) const { return weights.size() == 0 ? 1 : weights[row]; }

  Index target = 0;
  Vector values;   ///< n: y − fitted. NaN for a row that was dropped or has weight 0.
  Vector weights;  ///< n, with 0 for a dropped row. Empty if all are 1.
  /// Of the weighted residuals, in order. NaN if they are all equal.
  double durbin_watson = 0, skew = 0, kurtosis = 0;

  // The rest are empty unless they were asked for, and the model has its inverse_root.
  Vector leverages;  ///< n: the squared lengths of the rows of Q.
  /// 1 + rank: z. If the model has a constant, y is first shifted to near 0, to save digits.
  Vector effects;
  Vector constant_effects;  ///< 1 + rank: the z of a y that is 1 in every row.
};

/// One pass. Throws InvalidInput unless x, y and the weights are those of the fit.
PCAKIT_API Residuals residuals(const LinearModel& model, const DataView& x, const DataView& y,
                               bool with_leverages, const ResidualOptions& options = {},
                               Weights weights = {});

/// The residual norm that rounding alone could leave.
PCAKIT_API double residual_rounding(const LinearModel& model, Index target = 0);

/// x·(XᵀWX)⁺·xᵀ for any rows x, the intercept included: the variance of a prediction, over σ².
PCAKIT_API Vector leverages(const LinearModel& model, const DataView& x,
                            const Options& options = {});

/// Each has a number for each row. All are NaN for a row that does not count, and the last two are
/// for a row of leverage 1 or an exact fit.
struct Influence {
  Vector fitted, residuals, leverages;
  Vector studentized;  ///< Over their standard errors, with σ estimated from the other rows.
  Vector cooks;        ///< Cook's distances.
};

/// One pass. Throws as residuals() does.
PCAKIT_API Influence influence(const LinearModel& model, const DataView& x, const DataView& y,
                               const ResidualOptions& options = {}, Weights weights = {});

/// (1 + p) × (1 + rank): the G for which the intercept and the coefficients vary as G·z.
PCAKIT_API Matrix estimates_root(const LinearModel& model);

/// A robust estimate of the covariance of z.
struct PCAKIT_API Sandwich {
  /// A root R of the covariance R·Rᵀ of estimates·z. It has NaN in the row of each estimate that a
  /// pinned row moves.
  Matrix covariance_root(const Matrix& estimates, const Options& options = {}) const;

  Matrix root;  ///< (1 + rank) × any: the covariance is root·rootᵀ.
  /// The rows of leverage 1. They are fitted exactly, so their residuals say nothing of their
  /// noise.
  std::vector<Index> pinned_rows;
  Matrix pinned;         ///< Those rows of Q.
  double tolerance = 0;  ///< How far from 1 a leverage may be, and still count as 1.
  /// The independent parts of the data: its rows, its clusters, or for hac, the runs of rows that
  /// would give an estimate as variable.
  Index parts = 0;
};

/// `residuals` must be those of x, with their leverages. A sparse row takes time in proportion to
/// the square of its stored entries. It holds a few numbers for each row, and a few p × p matrices.
PCAKIT_API Sandwich sandwich(const LinearModel& model, const DataView& x,
                             const Residuals& residuals, const ErrorOptions& options);

/// On how many of Sandwich::parts each of estimates·z rests. For an estimate Σ aᵢ·√wᵢ·yᵢ, that is
/// (Σγ)² / Σγ², where γ is a part's Σ aᵢ². A robust test needs about ten.
///
/// Of over 32,768 rows, it reads a fixed sample that has every row of high leverage.
PCAKIT_API Vector effective_parts(const LinearModel& model, const DataView& x,
                                  const Residuals& residuals, const Matrix& estimates,
                                  const ErrorOptions& options);

/// 1 + p: the classical errors of the intercept and the coefficients. They are NaN for estimates
/// that dependent columns leave undetermined, and for a model without its inverse_root.
PCAKIT_API Vector standard_errors(const LinearModel& model, Index target = 0);

/// Robust errors likewise, from the data of the fit.
PCAKIT_API Vector standard_errors(const LinearModel& model, const DataView& x, const DataView& y,
                                  const ErrorOptions& options, Weights weights = {});

}  // namespace pcakit
