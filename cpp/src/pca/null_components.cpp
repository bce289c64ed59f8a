#include "pca/null_components.hpp"

#include <numeric>

#include "pca/whole_spectrum.hpp"

namespace pcakit {
namespace {

/// An axis whose spread is over this many times its error is real, whatever the other axes are.
constexpr double kSurelyReal = 16;

/// The spread along each of the first k axes that has any, over the error along it. It is empty if
/// none comes near the error of any column. The `exempt` columns count as exact.
Array clearances(const Covariance& c, const Decomposition& found, Index k, const Rounding& rounding,
                 const Eigen::ArrayX<bool>& exempt) {
  const Array& values = found.pairs.values;
  const auto errors = [&](Index axes) -> Array {
    return exempt.select(0.0, rounding.errors(axes).min(2.0) * c.diagonal().sqrt());
  };
  const Index count = std::min(k, found.pairs.size());
  if (count == 0 || values[count - 1] > square(kSurelyReal * errors(0).maxCoeff())) return {};
  const ColMatrix axes = principal_axes(c, found, count);
  Array clearance(count);
  for (Index i = 0; i < count; ++i) {
    clearance[i] = std::sqrt(values[i]) / (errors(i) * axes.col(i).array()).matrix().norm();
  }
  return clearance;
}

}  // namespace

std::optional<std::vector<Index>> find_null_components(Covariance& c, Decomposition& found, Index k,
                                                       const Moments::Totals& totals, bool scaled) {
  const Rounding rounding(totals, c.first_pass().norms, c.shape().cols, true);
  // Scaling makes a column that varies only by its rounding as long as any other, so it counts.
  const Eigen::ArrayX<bool> promoted = rounding.lengths() == 0 && c.diagonal() * double(scaled) > 0;
  const bool all_wanted = k >= c.max_rank(), may_hide = found.may_hide_short_columns;
  Array clearance = clearances(c, found, k, rounding, promoted);
  if (!may_hide && (clearance > kSurelyReal).all()) return std::vector<Index>();
  if (c.precision() == Precision::single) return std::nullopt;

  Index count = (clearance <= 1).count();
  if (all_wanted || may_hide) {
    const auto rank_for = [&](const Array& errors) {
      return ErrorSpectrum(c.data(), errors).rank();
    };
    const Index rank = rounding.rank(rank_for) + promoted.count();
    if (may_hide && found.resolved() < std::min(k, rank)) {
      found = jacobi(c);
      clearance = clearances(c, found, k, rounding, promoted);
      count = (clearance <= 1).count();
    }
    if (all_wanted) count = std::max<Index>(clearance.size() - rank, 0);
  }
  std::vector<Index> null(clearance.size());
  std::iota(null.begin(), null.end(), 0);
  std::stable_sort(null.begin(), null.end(),
                   [&](Index a, Index b) { return clearance[a] < clearance[b]; });
  null.resize(count);
  std::sort(null.begin(), null.end());
  return null;
}

}  // namespace pcakit
