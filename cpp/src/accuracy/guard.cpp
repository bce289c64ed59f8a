#include "accuracy/guard.hpp"

#include "accuracy/tail.hpp"
#include "linalg/eigh.hpp"
#include "linalg/orthonormal.hpp"
#include "linalg/products.hpp"

namespace pcakit {

namespace {

/// Eigenvalues this close, relatively, count as one cluster.
constexpr double kNear = 0.01;
/// Random errors are allowed for up to this many standard deviations.
constexpr double kDeviations = 4;
/// Far more than the five that the range of eigenvalues can need.
constexpr int kMostPasses = 16;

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

/// |m·v| for each vector v, where m is Scatter::mean_term.
Array along_mean_term(const Scatter& scatter, const Eigenpairs& pairs) {
  if (scatter.mean_term.size() == 0) return Array::Zero(pairs.size());
  return (pairs.vectors.transpose() * scatter.mean_term.matrix()).cwiseAbs();
}

}  // namespace

Array rounding_errors(const Scatter& scatter, const Eigenpairs& pairs) {
  // Independent errors of ε·√(SᵢᵢSⱼⱼ) in the entries give ‖E·v‖² = ε²·trace(S)·Σ vⱼ²·Sⱼⱼ.
  // An error of ε·m·mᵀ gives ε·‖m‖·|m·v|.
  const Array diagonal = scatter.summed_squares();
  const Array independent = diagonal.sum() * weighted_by(diagonal, pairs);
  const Array alike = scatter.mean_term.square().sum() * along_mean_term(scatter, pairs).square();
  return scatter.rounding * (independent + alike).sqrt() + 8 * kEpsilon * pairs.values[0];
}

Index trusted_count(const Array& values, const Array& errors, double largest,
                    const Promise& promise) {
  Index count = 0;
  while (count < errors.size() && errors[count] <= promise.allowance(values[count], largest))
    ++count;
  return count;
}

bool keeps_promise(const Scatter& scatter, const Eigenpairs& pairs, const Array& errors,
                   Index count, const Promise& promise, bool in_floats) {
  const Array& values = pairs.values;
  if (trusted_count(values, errors, values[0], promise) >= count) return true;
  if (!in_floats || count > pairs.size()) return false;
  const Array variances =
      (scatter.rounding * weighted_by(scatter.summed_squares(), pairs)).square();
  const Array alike = scatter.rounding * along_mean_term(scatter, pairs).square();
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

Index count_with_tail(const Scatter& scatter, const Eigenpairs& pairs, Index count,
                      Index max_rank) {
  count = std::min(count, pairs.size());
  const bool known =
      tail_is_known(pairs.values.sum(), pairs.values.head(count), scatter.trace_rounding());
  return known ? count : std::min(max_rank, pairs.values.size());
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

double resolve_small_eigenvalues(const StandardisedMatrix& b, const Scatter& scatter,
                                 Eigenpairs& pairs, Index count, const Promise& promise) {
  Threads& threads = b.threads();
  const Array errors = rounding_errors(scatter, pairs);
  Index trusted = trusted_count(pairs.values, errors, pairs.values[0], promise);
  // B times the doubtful vectors is small, and so is the rounding in its own scatter matrix. Each
  // pass settles about six more orders of magnitude.
  for (int pass = 0; trusted < count; ++pass) {
    if (pass == kMostPasses) throw NotConverged("the small eigenvalues did not converge");
    const Index rest = pairs.size() - trusted;
    const auto good = pairs.vectors.leftCols(trusted);
    auto doubtful = pairs.vectors.rightCols(rest);
    const GramProduct measured = b.gram_times(doubtful, Precision::full, true);

    // The doubtful vectors hold traces of the good ones. The Schur complement takes them out.
    const ColMatrix coupling = inner_product(good, measured.image, threads);
    const ColMatrix traces = coupling.array().colwise() / pairs.values.head(trusted);
    const Eigenpairs small =
        eigh(measured.gram - inner_product(coupling, traces, threads), rest, threads);
    doubtful = product(doubtful - product(good, traces, threads), small.vectors, threads);
    pairs.values.tail(rest) = small.values;

    const double noise = 16 * kEpsilon * std::max(small.values[0], measured.gram.maxCoeff());
    const Index settled =
        trusted_count(small.values, Array::Constant(rest, noise), pairs.values[0], promise);
    const bool only_zeros =
        noise + small.values[std::min(settled, rest - 1)] < kZeroEigenvalue * pairs.values[0];
    trusted += only_zeros ? rest : settled;
    // A zero eigenvalue cannot be divided by, and nothing lies below it.
    if (trusted > 0 && pairs.values[trusted - 1] <= kZeroEigenvalue * pairs.values[0]) break;
  }
  pairs.sort();
  orthonormalise(pairs.vectors, threads);
  return errors.maxCoeff();
}

}  // namespace pcakit
