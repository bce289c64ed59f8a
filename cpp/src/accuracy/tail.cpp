#include "accuracy/tail.hpp"

#include "linalg/products.hpp"

namespace pcakit {
namespace {

/// A vector with residual r leaves ‖r‖² / λ of its own eigenvalue outside it. This sums that over
/// the pairs, whose residuals are the rows of `parts`.
double leaked(const ColMatrix& parts, const Eigenpairs& pairs) {
  return (parts.array().square().colwise() / pairs.values).sum();
}

}  // namespace

Tail probe_tail(const StandardisedMatrix& b, const Eigenpairs& pairs, Random& random) {
  constexpr Index kProbes = 48;
  ColMatrix probes = random.matrix(b.cols(), kProbes);
  project_out(pairs.vectors, probes, b.threads());
  GramProduct measured = b.gram_times(probes, Precision::full, true);
  const ColMatrix coupling = project_out(pairs.vectors, measured.image, b.threads());
  const double sum = (measured.gram.trace() - leaked(coupling, pairs)) / kProbes;
  if (sum <= kZeroEigenvalue * pairs.values[0]) return {};
  return {sum, measured.image.squaredNorm() / kProbes};
}

double squares_outside_by_columns(const StandardisedMatrix& b, const ColMatrix& v,
                                  const Array& squares) {
  constexpr double kFourDigits = 1e-10;  // of a difference of sums that are good to 1e-14
  constexpr Index kGroup = 48;
  Threads& threads = b.threads();
  // With T = B·V, column j leaves ‖bⱼ‖² − 2·vⱼ·(BᵀT)ⱼ + vⱼ·TᵀT·vⱼ.
  const GramProduct t = b.gram_times(v, Precision::full, true);
  Array left =
      squares + (v.array() * (product(v, t.gram, threads) - 2 * t.image).array()).rowwise().sum();
  std::vector<Index> cancelled;
  for (Index j = 0; j < left.size(); ++j) {
    if (left[j] < kFourDigits * squares[j]) cancelled.push_back(j);
  }
  for (const Range group : Tiling{{0, Index(cancelled.size())}, kGroup}) {
    const std::vector<Index> columns(cancelled.begin() + group.begin,
                                     cancelled.begin() + group.end);
    ColMatrix outside = -product(v, v(columns, Eigen::seqN(0, v.cols())).transpose(), threads);
    for (Index i = 0; i < group.size(); ++i) outside(columns[i], i) += 1;
    left(columns) = b.gram_times(outside, Precision::full, true).gram.diagonal();
  }
  return left.sum();
}

double tail_sum(const StandardisedMatrix& b, const Eigenpairs& pairs, double outside) {
  ColMatrix residuals = b.gram_times(pairs.vectors, Precision::full, false).image;
  project_out(pairs.vectors, residuals, b.threads());
  const double sum = outside - leaked(residuals.transpose(), pairs);
  return sum > kZeroEigenvalue * pairs.values[0] ? sum : 0;
}

}  // namespace pcakit
