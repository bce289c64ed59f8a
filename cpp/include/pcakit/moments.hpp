// Everything that PCA and least squares need to know about any number of rows.
#pragma once

#include <vector>

#include "pcakit/affine_map.hpp"

namespace pcakit {

/// Up to this many columns, a fit keeps the moments that more rows can be added to.
constexpr Index kWidestKeptScatter = 512;

/// The count, mean and centred scatter of the rows seen so far.
///
/// The scatter is held as a root K, a matrix of at most a few p rows with KᵀK = scatter, so the
/// condition number is never squared. Roots merge by stacking. A call that throws changes nothing.
class PCAKIT_API Moments {
 public:
  /// The scalars and vectors that go with the root.
  struct Totals {
    Index count = 0;        ///< Rows of positive weight.
    Index dropped = 0;      ///< Rows left out under Missing::drop.
    double weight = 0;      ///< Σ w
    double log_weight = 0;  ///< Σ log w, for likelihoods.
    Centre mean;            ///< p
    Vector epsilon;         ///< p: relative spacing of each column's numbers; 0 if exact.
    /// Up to p + 1 of the largest weights, descending, then the sum of the rest. May be empty.
    Vector heaviest{};
    double unit_weight = 1;  ///< Σ w·min(w, 1) / Σ w: the weight that counts as one row.
    /// Empty, unless fit_pca handed these moments over from a matrix that sufficed for its own
    /// request. Then a direction v is accurate only if the rows' length along it is at least that
    /// of v times these p numbers, and a fit that needs any other direction throws InvalidInput.
    Vector resolution{};
    /// So many of the last columns can only be the targets of a regression: KᵀK is wrong for the
    /// product of two of them. A call that needs such a product throws InvalidInput.
    Index targets = 0;
  };

  Moments() = default;
  /// If the last `targets` columns are dense, and are only to be regressed on the others,
  /// time and memory are linear in their number. Totals::targets is then set if they are many.
  explicit Moments(const DataView& x, const Options& options = {}, Weights weights = {},
                   Index targets = 0);
  /// From any matrix with rootᵀ·root = scatter.
  Moments(Totals totals, const Matrix& root, Report report = {});

  /// Adds a batch of any size, even empty.
  void update(const DataView& batch, const Options& options = {}, Weights weights = {});
  /// Adds the rows that `other` has seen.
  void merge(const Moments& other, const Options& options = {});
  /// Reduces the root to at most p rows, which follow from the scatter alone: none of them is an
  /// observation.
  void compress(const Options& options = {});

  /// The moments of the listed columns.
  Moments select(const std::vector<Index>& columns) const;

  /// Whether a row is in any, or in `none`, of the levels that some neighbouring columns indicate.
  struct Indicator {
    Index first, count;
    bool none;
  };
  /// The moments with these indicators in front of the columns. With select(), that gives a factor
  /// another baseline, or levels that these rows lack, so that batches can be merged. A baseline
  /// is found by subtraction, so it must have rows.
  Moments with_indicators(const std::vector<Indicator>& indicators) const;

  Index cols() const { return totals_.epsilon.size(); }
  Index count() const { return totals_.count; }
  const Vector& mean() const { return totals_.mean.high; }
  const Totals& totals() const { return totals_; }
  Eigen::Map<const Matrix> root() const {
    return {root_.data(), cols() ? Index(root_.size()) / cols() : 0, cols()};
  }
  /// The passes and threads that the costliest batch took.
  const Report& report() const { return report_; }

 private:
  Totals totals_;
  std::vector<double> root_;  // row-major, so that stacking is appending
  Report report_;
};

/// The p × p covariance matrix, with divisor Σw − Σw·min(w, 1) / Σw. That is n − 1 without weights.
PCAKIT_API Matrix covariance(const DataView& x, const Options& options = {}, Weights weights = {});
PCAKIT_API Matrix covariance(const Moments& moments, const Options& options = {});

/// The p × p correlation matrix. Entries of a constant column are NaN.
PCAKIT_API Matrix correlation(const DataView& x, const Options& options = {}, Weights weights = {});
PCAKIT_API Matrix correlation(const Moments& moments, const Options& options = {});

}  // namespace pcakit
