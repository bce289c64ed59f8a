// Principal component analysis.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "pcakit/moments.hpp"

namespace pcakit {

/// Every solver keeps the accuracy promise, handing over to another when it cannot.
enum class Solver {
  automatic,        ///< The cheapest for this shape.
  power,            ///< Power iteration with deflation.
  lanczos,          ///< Block Lanczos on the data.
  covariance_eigh,  ///< Dense eigensolver on the scatter matrix, or the Gram matrix if smaller.
  full,             ///< QR of the data, then the SVD of its triangular factor.
};

/// Keep the fewest components that explain more than this share, between 0 and 1.
struct VarianceFraction {
  double value;
};

/// Ways to choose the number of components from the whole spectrum.
enum class Rule {
  all,            ///< min(n, p)
  mle,            ///< Minka's Laplace approximation to the evidence. Needs n ≥ p.
  gavish_donoho,  ///< The optimal hard threshold for white noise of unknown level.
  parallel,       ///< Horn: above the 95th percentile for independent normal columns.
};

struct PcaOptions : Options {
  std::variant<Rule, Index, VarianceFraction> components = Rule::all;
  bool scale = false;   ///< Divide each column by its standard deviation.
  bool whiten = false;  ///< Give the scores unit variance.
  Solver solver = Solver::automatic;
  /// The relative residual at which iterations stop. 0 keeps the promise, and more gives it up.
  /// Under 2e-5, float32 data is solved as accurately as float64.
  double tolerance = 0;
  std::uint64_t seed = 0;
  /// Count a column that varies only by its rounding as constant, as least squares does.
  bool ignore_rounding = false;
  /// If false, the data is decomposed about 0: its truncated SVD. Every variance and standard
  /// deviation is then a mean square, or its root, with divisor Σw.
  bool centre = true;
  /// Empty, or what to divide each column by, in place of `scale`. Only a constant column's may be
  /// 0.
  Vector divisors{};
};

struct Imputer;

/// k components of p columns. Variances are of the centred, scaled data.
struct PCAKIT_API Pca {
  Centre mean;                      ///< p
  Vector scale;                     ///< p: the divisors; 1 when not scaling, or if constant.
  Vector deviation;                 ///< p: each column's standard deviation.
  Matrix components;                ///< k × p, orthonormal rows, largest entry positive.
  Vector singular_values;           ///< k, descending.
  Vector explained_variance;        ///< k
  Vector explained_variance_ratio;  ///< k
  /// k: the standard deviation of each score, or 0 for a null component: one whose spread is no
  /// more than the rounding of the input.
  Vector score_deviation;
  double residual_deviation = 0;  ///< √θ₁, where θᵢ = Σ λⁱ over the components left out.
  double residual_degrees = 0;    ///< θ₁² / θ₂
  double noise_variance = 0;      ///< The mean of the min(n, p) − k eigenvalues left out.
  double samples = 0;             ///< Σ w
  bool whiten = false;
  Report report;
  double unit_weight = 1;  ///< Σ w·min(w, 1) / Σ w: the weight that counts as one row.
  bool centred = true;     ///< If not, `mean` is 0.
  /// Empty, or what fills the gaps of new rows. See gaps.hpp.
  std::function<const Imputer&()> imputer;
  /// After fit_pca_by_cv(): the root mean square error of a held-out cell, with 0, 1… components.
  Vector rmsep;
  double observed_share = 1;  ///< Of the cells of the columns that have values, by weight.

  /// What sums of squares were divided by: n − 1 without weights, or n if not centred.
  double divisor() const { return centred ? samples - unit_weight : samples; }
  /// How many rows of equal weight would be as informative.
  double effective_rows() const;

  /// The model that a fit of the first k of these components would give.
  Pca truncated(Index k) const;
  /// The model with the listed axes reversed.
  Pca flipped(const std::vector<Index>& axes) const;

  /// Rows to scores. Build it once to apply the model many times, or to single rows.
  AffineMap encoder() const;
  /// Scores to rows, in the original units.
  AffineMap decoder() const;

  /// n × 2: for each row of dense x, Hotelling's T², and the squared residual Q. Q is of the scaled
  /// data, or in the units of x if `original_units`. A row of weight 0 may hold anything.
  Matrix distances(const DataView& x, const Options& options = {}, bool original_units = false,
                   Weights weights = {}) const;

  Matrix transform(const DataView& x, const Options& options = {}) const {
    return encoder()(x, options);
  }
  Matrix inverse_transform(const DataView& scores, const Options& options = {}) const {
    return decoder()(scores, options);
  }
};

/// Weights of 1 or more are frequencies: a weight of 2 is a repeated row. Weights under 1 say only
/// how much each row counts beside the others.
///
/// If `moments` is given, it receives the moments of x, to be continued with more rows, provided
/// that x has at most 512 columns and at least as many rows, and the solver is not `lanczos`.
///
/// If `scores` is given, it receives transform(x) where the fit has found that on its way, as it
/// often has for wide data. Otherwise it is left empty.
PCAKIT_API Pca fit_pca(const DataView& x, const PcaOptions& options = {}, Weights weights = {},
                       std::optional<Moments>* moments = nullptr, Matrix* scores = nullptr);
PCAKIT_API Pca fit_pca(const Moments& moments, const PcaOptions& options = {});

}  // namespace pcakit
