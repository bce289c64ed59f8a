// Moments and PCA of data with gaps, and filling those gaps. docs/gaps.md describes the method.
#pragma once

#include "pcakit/pca.hpp"

namespace pcakit {

/// PCA estimates the whole covariance of up to this many columns, and otherwise one of rank k.
constexpr Index kWidestFullCovariance = 1000;

/// Dense data whose gaps are its NaNs, and the cells in which `mask`, if there is one, is not 0.
struct GappedView {
  template <class Data, class = std::enable_if_t<std::is_convertible_v<Data, DataView>>>
  GappedView(const Data& data) : values(data) {}
  GappedView(DataView data, std::optional<DataView> gaps)
      : values(std::move(data)), mask(std::move(gaps)) {}

  DataView values;
  std::optional<DataView> mask;
};

/// A normal distribution of z = (x − origin − offset) / unit, in the q columns that have values.
/// It has either a `precision` or the rank-k fields.
struct Imputer {
  Index width = 0;             ///< p
  std::vector<Index> columns;  ///< q, ascending. The others were empty.
  Vector origin, offset;       ///< q: the mean is their sum.
  Vector unit;                 ///< q

  Matrix precision;  ///< q × q: the inverse covariance. The units give it a diagonal of ones.

  Matrix axes;         ///< k × q, orthonormal rows.
  Vector reliability;  ///< k: the share of a score that is signal, from 0 to under 1.
  Vector noise;        ///< q: each column's variance off the axes.
  double ridge = 0;    ///< The variance of the noise in a score.

  bool has_precision() const { return precision.size() > 0; }
};

inline void set_imputer(Pca& pca, Imputer imputer) {
  const auto held = std::make_shared<const Imputer>(std::move(imputer));
  pca.imputer = [held]() -> const Imputer& { return *held; };
}

/// `tolerance`, if it is not 0, also says when the iteration stops. `missing` is not used.
struct GapOptions : PcaOptions {
  /// Choose the number of components as fit_pca_by_cv() does, in place of `components`.
  bool cross_validate = false;
};

/// The moments that the complete rows are expected to have, given every cell that was observed.
/// An empty column comes out as constant. `empty`, if given, receives those columns.
/// A row with no values is left out, and counted as dropped. Throws NotConverged.
PCAKIT_API Moments expected_moments(const GappedView& x, const Options& options = {},
                                    Weights weights = {}, std::vector<Index>* empty = nullptr);

/// The PCA of those moments, with its Pca::imputer. Empty columns get weight 0. Data with no other
/// gaps gets the fit of fit_pca(), which hands over `moments` only if there are no gaps at all.
/// With gaps in over kWidestFullCovariance columns that have values, `components` must be a count.
PCAKIT_API Pca fit_pca_with_gaps(const GappedView& x, const GapOptions& options = {},
                                 Weights weights = {}, std::optional<Moments>* moments = nullptr);

/// Gives a PCA of complete rows an imputer, from their moments if there are any, and otherwise from
/// its own components. The functions below do the latter for a model that has none.
PCAKIT_API void add_imputer(Pca& pca, std::optional<Moments> moments = {});

/// Copies x to `out` (n × p), with each gap's conditional mean. Gaps in an empty column stay NaN.
PCAKIT_API void impute(const Pca& pca, const GappedView& x, const Output& out,
                       const Options& options = {});

/// Writes the scores of the rows so filled to `out` (n × k), without copying x.
PCAKIT_API void transform_with_gaps(const Pca& pca, const GappedView& x, const Output& out,
                                    const Options& options = {});

/// Column 0 of each matrix is about T², and column 1 about Q.
struct GapDistances {
  Matrix values;  ///< n × 2: Pca::distances() of the filled rows; NaN for a row with no values.
  /// (n + 1) × 2: what those have over all ordinary rows with the same gaps. Filled rows lie closer
  /// than complete ones, which the last row of each describes.
  Matrix means, variances;
};
PCAKIT_API GapDistances distances_with_gaps(const Pca& pca, const GappedView& x,
                                            const Options& options = {});

// Rows in batches. Each pass of a fit is a sum over the rows, so any source that can be read again
// will do, and its batches may be measured anywhere.

/// What one pass is to measure. The first is a GapPass{}. Only measure() need look inside.
struct GapPass {
  enum class Kind { range, spread, covariance, low_rank };
  Kind kind = Kind::range;
  Imputer model;
  Matrix basis;                ///< low_rank: q × b, to be multiplied by the expected scatter.
  bool with_observed = false;  ///< covariance: also the scatter with zeros in the gaps.
  Index fold = -1;             ///< If it is not negative, only the rows of this fold count.
  std::uint64_t seed = 0;      ///< Of the folds.
};

/// What a pass found in some rows.
struct PCAKIT_API GapSums {
  GapSums& operator+=(const GapSums& other);

  Matrix by_column, overall;  ///< These add up.
  Matrix maxima;
};

PCAKIT_API GapSums measure(const GapPass& pass, const GappedView& batch,
                           const Options& options = {}, Weights weights = {});

/// Returns the sum of measure() over all batches, which must hold the same rows at every call.
using PassOverBatches = std::function<GapSums(const GapPass&)>;

PCAKIT_API Moments expected_moments(const PassOverBatches& batches, const Options& options = {},
                                    std::vector<Index>* empty = nullptr);
PCAKIT_API Pca fit_pca_with_gaps(const PassOverBatches& batches, const GapOptions& options = {});

// Cross-validation, which makes a gap of each held-out cell in turn.

constexpr Index kFolds = 10;

/// Each row's fold, which depends only on its values and the seed. So it is the same in any order
/// and any batch, and copies of a row are held out together. x may be sparse.
PCAKIT_API std::vector<std::uint8_t> assign_folds(const GappedView& x, std::uint64_t seed = 0,
                                                  const Options& options = {});

/// The moments of each fold of complete rows. x may be sparse.
PCAKIT_API std::vector<Moments> fold_moments(const DataView& x, const PcaOptions& options = {},
                                             Weights weights = {});

/// The PCA of all folds together, with the number of components that best predicts each cell of a
/// held-out row from the rest of that row. It has Pca::rmsep, and does not use `components`.
PCAKIT_API Pca fit_pca_by_cv(const std::vector<Moments>& folds, const PcaOptions& options = {});

}  // namespace pcakit
