// Linear least squares, and the rank decision behind it.
#pragma once

#include <optional>
#include <vector>

#include "pcakit/moments.hpp"

namespace pcakit {

/// The automatic solver iterates if x is sparse or mostly levels of factors, and has more than this
/// many rows and columns. The shape alone decides, so that a fit has the same statistics on every
/// machine.
constexpr Index kLargestDirectSparse = 16384;

enum class LeastSquaresSolver {
  automatic,
  direct,     ///< Factors a p × p matrix, or an n × n one if that is smaller.
  iterative,  ///< Conjugate gradients. It gives no moments and no Design::inverse_root.
};

struct LeastSquaresOptions : Options {
  bool intercept = true;
  LeastSquaresSolver solver = LeastSquaresSolver::automatic;
};

/// Which of p columns are linear combinations of others, allowing for the rounding of the input.
/// No column's units affect it. X is centred if there is an intercept, and weighted.
struct Design {
  /// After iterating, it is only an upper bound if any column that is not constant is dependent.
  Index rank = 0;
  /// Ascending: every column that takes part in a dependence, constant ones included.
  std::vector<Index> dependent;
  /// p: the length of each column of X; 0 for one that is constant to within its rounding.
  Vector norms;
  /// p × rank: H such that X·H has orthonormal columns, so that H·Hᵀ is an inverse of XᵀX. A fit of
  /// over 512 columns and fewer rows leaves it with no columns if no residual degree of freedom
  /// remains, or if it would have over 2²⁴ entries. So does the iterative solver.
  Matrix inverse_root;
  /// Whether a dependence involves the constant, which leaves the intercept undetermined too.
  bool ties_intercept = false;
  /// p × up to 8: combinations of the columns that are zero in every row, in units of a row's
  /// rounding. The fit says nothing about a new row for which they are not.
  Matrix null_directions{};
};

/// t targets regressed on p columns. Dependent columns get the minimum-norm solution, unless their
/// dependence is so inexact that it would fit worse than another.
struct PCAKIT_API LinearModel {
  Matrix coefficients;      ///< t × p
  Vector intercept;         ///< t
  Centre centre;            ///< p: the mean of X, or 0 without an intercept.
  Vector centre_value;      ///< t: the prediction at the centre.
  Vector centre_value_low;  ///< t: the part of it that float64 rounds away.
  Vector residual_norms;    ///< t: √(Σ w·r²)
  Vector target_norms;      ///< t: the same for the model with no columns.
  Design design;
  Index count = 0;        ///< Rows of positive weight.
  double weight = 0;      ///< Σ w
  double log_weight = 0;  ///< Σ log w
  bool has_intercept = true;
  Report report;
  /// t: the residual norms of a constant alone, if the model has one: as its intercept, or as a
  /// combination of its columns. Otherwise empty.
  Vector constant_norms;

  /// Rows to predictions. Build it once to apply the model many times, or to single rows.
  AffineMap predictor() const { return {centre, coefficients, centre_value}; }

  Matrix predict(const DataView& x, const Options& options = {}) const {
    return predictor()(x, options);
  }
};

/// Minimises Σ w·(y − x·β − intercept)² for each column of y, which must be dense.
///
/// If `moments` is given, it receives the moments of [x | y], to be continued with more rows,
/// unless it iterates, or x has over 512 columns and no more rows than columns. With many targets
/// they serve only for regression: see Moments::Totals::targets.
PCAKIT_API LinearModel fit_least_squares(const DataView& x, const DataView& y,
                                         const LeastSquaresOptions& options = {},
                                         Weights weights = {},
                                         std::optional<Moments>* moments = nullptr);

/// From the moments of [x | y], whose last `targets` columns are y.
PCAKIT_API LinearModel fit_least_squares(const Moments& moments, Index targets,
                                         const LeastSquaresOptions& options = {});

/// The rank decision that fit_least_squares makes for these columns.
PCAKIT_API Design analyse_design(const Moments& moments, const LeastSquaresOptions& options = {});

}  // namespace pcakit
