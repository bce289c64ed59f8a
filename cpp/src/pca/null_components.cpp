#include "pca/null_components.hpp"

#include <numeric>

#include "linalg/products.hpp"
#include "pca/whole_spectrum.hpp"

namespace pcakit {
namespace {

/// An axis whose spread is over this many times its error is real, whatever the other axes are.
constexpr double kSurelyReal = 16;
/// Past this many rows the rank would take a large Gram matrix, so the axes alone decide.
constexpr Index kMostRowsForRank = 2048;

/// Column i is axis i times the columns' errors, over σᵢ. It is empty if every σ is far above
/// those. The `exempt` columns of the data count as exact.
ColMatrix relative_errors(const Covariance& c, const Decomposition& found, Index k,
                          const Rounding& rounding, const Eigen::ArrayX<bool>& exempt) {
  const Array& values = found.pairs.values;
  const auto errors = [&](Index axes) -> Array {
    return exempt.select(0.0, rounding.errors(axes).min(2.0) * c.diagonal().sqrt());
  };
  const Index count = std::min(k, found.pairs.size());
  if (count == 0 || values[count - 1] > square(kSurelyReal * errors(0).maxCoeff())) return {};
  ColMatrix axes = principal_axes(c, found, count);
  for (Index i = 0; i < count; ++i) axes.col(i).array() *= errors(i) / std::sqrt(values[i]);
  return axes;
}

/// The rank rule within the span of some axes. Judging each alone would not do, since a real axis
/// of short columns leans a little into the rounding of long ones.
Index count_null(ColMatrix errors, Threads& threads) {
  constexpr double kLongest = 1e4;  // so that eigenvalues near 1 survive the squaring
  errors *= (kLongest / column_lengths(errors)).min(1.0).matrix().asDiagonal();
  return (eigh(inner_product(errors, errors, threads), 0, threads).values >= 1).count();
}

}  // namespace

std::optional<std::vector<Index>> find_null_components(Covariance& c, Decomposition& found, Index k,
                                                       const Moments::Totals& totals, bool scaled,
                                                       bool centred) {
  const Rounding rounding(totals, c.first_pass().norms, c.shape().cols, centred);
  // Scaling makes a column that varies only by its rounding as long as any other, so it counts.
  const Eigen::ArrayX<bool> promoted = rounding.lengths() == 0 && c.diagonal() * double(scaled) > 0;
  const Index most = std::min(c.max_rank(), totals.count - centred);
  const bool has_matrix = c.shape().can_form_matrix();
  const bool all_wanted = k >= most && has_matrix, may_hide = found.may_hide_short_columns;
  ColMatrix errors = relative_errors(c, found, k, rounding, promoted);
  if (!may_hide && (column_lengths(errors) < 1 / kSurelyReal).all()) return std::vector<Index>();
  if (c.precision() == Precision::single) return std::nullopt;

  // The axes of wide data span too little to settle the rank, even all together.
  const auto rank_for = [&](const Array& e) { return ErrorSpectrum(c.data(), e).rank(); };
  const bool needs_rank =
      has_matrix &&
      (all_wanted || may_hide || (c.shape().is_wide() && c.shape().rows <= kMostRowsForRank));
  const Index rank = needs_rank ? rounding.rank(rank_for) + promoted.count() : 0;
  if (may_hide && found.resolved() < std::min(k, needs_rank ? rank : most)) {
    found = jacobi(c);
    errors = relative_errors(c, found, k, rounding, promoted);
  }
  if (errors.cols() == 0) return std::vector<Index>();
  const Index past_rank = std::max<Index>((all_wanted ? errors.cols() : most) - rank, 0);
  const Index count = all_wanted ? past_rank : std::min(past_rank, count_null(errors, c.threads()));
  const Array doubt = column_lengths(errors);
  std::vector<Index> null(doubt.size());
  std::iota(null.begin(), null.end(), 0);
  std::stable_sort(null.begin(), null.end(), [&](Index a, Index b) { return doubt[a] > doubt[b]; });
  null.resize(count);
  std::sort(null.begin(), null.end());
  return null;
}

}  // namespace pcakit
