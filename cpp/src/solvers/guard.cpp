#include "solvers/guard.hpp"

#include "algebra/eigh.hpp"
#include "algebra/products.hpp"
#include "solvers/orthonormal.hpp"

namespace pcakit {

namespace {

/// Eigenvalues this close, relatively, count as one cluster.
constexpr double kNear = 0.01;
/// How far out a random error is allowed for.
constexpr double kDeviations = 4;

/// How far eigenvalue i may move if the matrix, seen between eigenvectors near it, has independent
/// errors of these `variances`. The m of a cluster mix as in a Wigner matrix, whose norm is 2·√m
/// deviations. If the cluster reaches the last value known, it may hold all `size`.
double shift_within_cluster(const Array& values, const Array& variances, Index i, Index size) {
  const auto near = (values - values[i]).abs() <= kNear * values[i];
  const Index crowd = near[values.size() - 1] && values.size() < size ? size : near.count();
  const double strongest = near.head(variances.size()).select(variances, 0.0).maxCoeff();
  return (2 * std::sqrt(double(crowd)) + std::sqrt(2.0) * kDeviations) * std::sqrt(strongest);
}

/// Σ vⱼ²·dⱼ for each vector v.
Array weighted_by(const Array& d, const Eigenpairs& pairs) {
  Array sums(pairs.size());
  for (Index i = 0; i < sums.size(); ++i)
    sums[i] = (pairs.vectors.col(i).array().square() * d).sum();
  return sums;
}

/// |m·v| for each vector v, where m is the lever.
Array along_lever(const Scatter& scatter, const Eigenpairs& pairs) {
  if (scatter.lever.size() == 0) return Array::Zero(pairs.size());
  return (pairs.vectors.transpose() * scatter.lever.matrix()).cwiseAbs();
}

}  // namespace

Array rounding_errors(const Scatter& scatter, const Eigenpairs& pairs) {
  // Independent errors of ε·√(SᵢᵢSⱼⱼ) in the entries give ‖E·v‖² = ε²·trace(S)·Σ vⱼ²·Sⱼⱼ.
  // An error of ε·m·mᵀ gives ε·‖m‖·|m·v|.
  const Array diagonal = scatter.matrix.diagonal();
  const Array independent = diagonal.sum() * weighted_by(diagonal, pairs);
  const Array alike = scatter.lever.square().sum() * along_lever(scatter, pairs).square();
  return scatter.rounding * (independent + alike).sqrt() + 8 * kEpsilon * pairs.values[0];
}

Index trusted_count(const Array& values, const Array& errors, double largest,
                    const Promise& promise) {
  Index count = 0;
  while (count < errors.size() && errors[count] <= promise.allowance(values[count], largest))
    ++count;
  return count;
}

bool floats_suffice(const Scatter& scatter, const Eigenpairs& pairs, const Array& errors,
                    Index count, const Promise& promise) {
  const Array& values = pairs.values;
  const Array variances =
      (scatter.rounding * weighted_by(scatter.matrix.diagonal(), pairs)).square();
  const Array alike = scatter.rounding * along_lever(scatter, pairs).square();
  for (Index i = 0; i < count; ++i) {
    const double shift = shift_within_cluster(values, variances, i, scatter.matrix.cols()) +
                         alike[i] + square(errors[i]) / (kNear * std::abs(values[i]));
    if (!(std::min(shift, errors[i]) <= promise.allowance(values[i], values[0]) &&
          errors[i] <= promise.residual_allowance(values[i], values[0]))) {
      return false;
    }
  }
  return true;
}

// With noise N in the data A, the matrix is off by E = AᵀN + NᵀA, to first order. Between two
// eigenvectors, E has variance λᵢ·νⱼ + λⱼ·νᵢ, where ν is the variance of N along each.
std::optional<double> residual_despite_noise(const Scatter& scatter, const Eigenpairs& pairs,
                                             Index count, const Promise& promise) {
  const Array &values = pairs.values, &noise = scatter.noise;
  const Array along = weighted_by(noise, pairs);
  const double far_out = square(kDeviations), size = double(noise.size());
  const double data = scatter.matrix.trace() + far_out * values[0];
  const double all_noise = noise.sum() + far_out * noise.maxCoeff();
  const Array variances = 2 * values.head(along.size()) * along;
  double worst = 0;
  for (Index i = 0; i < count; ++i) {
    const double lambda = values[i];
    if (!(lambda > 0)) return std::nullopt;
    const double residual = std::sqrt(data * along[i] + lambda * all_noise);
    // Each eigenvalue outside the cluster moves it by that variance over their distance.
    const double shift = shift_within_cluster(values, variances, i, noise.size()) +
                         (all_noise + size * along[i]) * (1 + 1 / kNear);
    if (!(shift <= promise.allowance(lambda, values[0]) &&
          residual <= promise.residual_allowance(lambda, values[0]))) {
      return std::nullopt;
    }
    worst = std::max(worst, residual);
  }
  return worst;
}

Remainder probe_remainder(const Operand& b, const Eigenpairs& pairs, Random& random) {
  constexpr Index kProbes = 48;
  Team& team = b.team();
  Dense probes = random.matrix(b.cols(), kProbes);
  probes -= product(pairs.vectors, inner_product(pairs.vectors, probes, team), team);
  const NormalProduct measured = b.normal(probes, Precision::full, true);
  const Dense coupling = inner_product(pairs.vectors, measured.image, team);
  const double leaked = (coupling.array().square().colwise() / pairs.values).sum();
  const double sum = (measured.gram.trace() - leaked) / kProbes;
  if (sum <= Promise::kZero * pairs.values[0]) return {0, 0};
  return {sum, (measured.image - product(pairs.vectors, coupling, team)).squaredNorm() / kProbes};
}

double squares_outside_by_columns(const Operand& b, const Dense& v, const Array& squares) {
  constexpr double kFourDigits = 1e-10;  // of a difference of sums that are good to 1e-14
  constexpr Index kGroup = 48;
  Team& team = b.team();
  // With T = B·V, column j leaves ‖bⱼ‖² − 2·vⱼ·(BᵀT)ⱼ + vⱼ·TᵀT·vⱼ.
  const NormalProduct t = b.normal(v, Precision::full, true);
  Array left =
      squares + (v.array() * (product(v, t.gram, team) - 2 * t.image).array()).rowwise().sum();
  std::vector<Index> cancelled;
  for (Index j = 0; j < left.size(); ++j) {
    if (left[j] < kFourDigits * squares[j]) cancelled.push_back(j);
  }
  for (const Range group : Tiling{{0, Index(cancelled.size())}, kGroup}) {
    const std::vector<Index> columns(cancelled.begin() + group.begin,
                                     cancelled.begin() + group.end);
    Dense outside = -product(v, v(columns, Eigen::seqN(0, v.cols())).transpose(), team);
    for (Index i = 0; i < group.size(); ++i) outside(columns[i], i) += 1;
    left(columns) = b.normal(outside, Precision::full, true).gram.diagonal();
  }
  return left.sum();
}

double without_leak(const Operand& b, const Eigenpairs& pairs, double outside) {
  Team& team = b.team();
  const Dense& v = pairs.vectors;
  // A vector with residual r leaves out ‖r‖² / λ of its own eigenvalue.
  Dense residuals = b.normal(v, Precision::full, false).image;
  residuals -= product(v, inner_product(v, residuals, team), team);
  const double leaked =
      (residuals.colwise().squaredNorm().transpose().array() / pairs.values).sum();
  return outside - leaked > Promise::kZero * pairs.values[0] ? outside - leaked : 0;
}

void resolve_small_eigenvalues(const Operand& b, Eigenpairs& pairs, Index trusted, Index count,
                               const Promise& promise) {
  Team& team = b.team();
  // B times the doubtful vectors is small, and so is the rounding in its own scatter matrix. Each
  // pass settles about six more orders of magnitude.
  for (int pass = 0; trusted < count; ++pass) {
    if (pass == 16) throw NotConverged("the small eigenvalues did not converge");
    const Index rest = pairs.size() - trusted;
    const auto good = pairs.vectors.leftCols(trusted);
    auto doubtful = pairs.vectors.rightCols(rest);
    const NormalProduct measured = b.normal(doubtful, Precision::full, true);

    // The doubtful vectors hold traces of the good ones. The Schur complement takes them out.
    const Dense coupling = inner_product(good, measured.image, team);
    const Dense traces = coupling.array().colwise() / pairs.values.head(trusted);
    const Eigenpairs small =
        eigh(measured.gram - inner_product(coupling, traces, team), rest, team);
    doubtful = product(doubtful - product(good, traces, team), small.vectors, team);
    pairs.values.tail(rest) = small.values;

    const double noise = 16 * kEpsilon * std::max(small.values[0], measured.gram.maxCoeff());
    const Index settled =
        trusted_count(small.values, Array::Constant(rest, noise), pairs.values[0], promise);
    const bool only_zeros =
        noise + small.values[std::min(settled, rest - 1)] < Promise::kZero * pairs.values[0];
    trusted += only_zeros ? rest : settled;
    // A zero eigenvalue cannot be divided by, and nothing lies below it.
    if (trusted > 0 && pairs.values[trusted - 1] <= Promise::kZero * pairs.values[0]) break;
  }
  pairs.sort();
  orthonormalise(pairs.vectors, team);
}

}  // namespace pcakit
