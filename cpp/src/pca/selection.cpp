#include "pca/selection.hpp"

#include <random>

#include "linalg/eigh.hpp"
#include "matrix/standardised_matrix.hpp"

namespace pcakit {
namespace {

constexpr double kPi = 3.14159265358979323846;

/// The median of the Marchenko-Pastur distribution of ratio β ≤ 1.
double marchenko_pastur_median(double beta) {
  // With x = 1 + β − 2√β·cos t, the density is (2/π)·sin²t / x on 0 < t < π.
  constexpr int kSteps = 20000;
  double mass = 0, x = 1;
  for (int i = 0; i < kSteps && mass < 0.5; ++i) {
    const double t = (i + 0.5) * kPi / kSteps;
    x = 1 + beta - 2 * std::sqrt(beta) * std::cos(t);
    mass += 2 * square(std::sin(t)) / x / kSteps;
  }
  return x;
}

/// The eigenvalues of the scatter of independent normal columns with this diagonal on average, or
/// exactly if `scaled`. Bartlett's triangular factor stands in for the rows, so n costs nothing.
Array null_spectrum(double degrees, const Array& diagonal, bool scaled, Random& random,
                    Threads& threads) {
  const Index p = diagonal.size(), rows = Index(std::min(double(p), std::ceil(degrees)));
  std::normal_distribution<double> normal;
  ColMatrix factor = ColMatrix::Zero(rows, p);
  for (Index j = 0; j < p; ++j) {
    for (Index i = 0; i < std::min(j, rows); ++i) factor(i, j) = normal(random);
    if (j < rows)
      factor(j, j) = std::sqrt(std::chi_squared_distribution<>(degrees - double(j))(random));
    factor.col(j) *= std::sqrt(diagonal[j] / (scaled ? factor.col(j).squaredNorm() : degrees));
  }
  return eigh(PlainMatrix(factor.transpose(), threads)->scatter(Precision::full).matrix, 0, threads)
      .values;
}

}  // namespace

// Equation 30 of Minka, "Automatic choice of dimensionality for PCA" (2000), built up rank by rank.
Index minka_rank(const Array& spectrum, double n, Index p) {
  if (spectrum.size() < p || p <= 1)
    return spectrum.size();  // no noise: the likelihood is infinite
  const Array values = spectrum / spectrum[0];
  const auto tied = [&](Index i, Index j) { return values[i] - values[j] <= 1e-7 * values[i]; };

  Index best = 0;
  double best_evidence = -kInfinity, log_prior = 0, log_kept = 0, log_curvature = 0;
  for (Index k = 1; k < p; ++k) {
    const Index last = k - 1;
    const double half = double(p - last) / 2;
    log_prior += std::lgamma(half) - half * std::log(kPi) - std::log(2.0);
    log_kept += std::log(values[last]);
    // A rotation between tied axes has no curvature to measure, and is left out.
    for (Index j = k; j < p; ++j) {
      if (!tied(last, j)) log_curvature += std::log(n * (values[last] - values[j]));
    }
    for (Index i = 0; i < last; ++i) {
      if (!tied(i, last)) log_curvature += std::log(1 / values[last] - 1 / values[i]);
    }
    if (tied(last, k)) continue;  // no rank splits a repeated eigenvalue

    const double rest = double(p - k), noise = values.tail(p - k).mean();
    const double to_noise = rest * (1 / noise - values.head(k).inverse()).log().sum();
    const double rotations = double(p * k) - double(k * (k + 1)) / 2;
    const double evidence = log_prior - n / 2 * (log_kept + rest * std::log(noise)) +
                            (rotations + double(k)) / 2 * std::log(2 * kPi) -
                            (log_curvature + to_noise) / 2 - double(k) / 2 * std::log(n);
    if (evidence > best_evidence) best_evidence = evidence, best = k;
  }
  return best;
}

// Gavish and Donoho, "The optimal hard threshold for singular values is 4/√3" (2014).
Index gavish_donoho_rank(const Array& values, double samples, Index columns) {
  const double degrees = std::max(samples - 1, 1.0), p = double(columns);
  const Index count = Index(std::min(degrees, p));
  if (values.size() <= count / 2) return values.size();  // the median is zero
  const double beta = std::min(degrees, p) / std::max(degrees, p);
  const double median = (std::sqrt(values[(count - 1) / 2]) + std::sqrt(values[count / 2])) / 2;
  const double known_noise =
      2 * (beta + 1) + 8 * beta / (beta + 1 + std::sqrt(square(beta) + 14 * beta + 1));
  return (values > known_noise / marchenko_pastur_median(beta) * square(median)).count();
}

Index horn_rank(const Array& values, double samples, const Array& diagonal, bool scaled,
                Random& random, Threads& threads) {
  Array varying((diagonal > 0).count());
  std::copy_if(diagonal.begin(), diagonal.end(), varying.begin(), [](double d) { return d > 0; });
  if (values.size() == 0) return 0;
  // Large spectra hardly vary from draw to draw.
  const double side = std::min(samples, double(varying.size()));
  const Index draws =
      Index(std::clamp(1e9 / (side * (side + 100) * double(varying.size())), 20.0, 400.0));
  Array beaten = Array::Zero(values.size());
  for (Index draw = 0; draw < draws; ++draw) {
    const Array chance = null_spectrum(samples - 1, varying, scaled, random, threads);
    const Index common = std::min(chance.size(), values.size());
    beaten.head(common) += (chance.head(common) >= values.head(common)).cast<double>();
  }
  Index rank = 0;
  while (rank < values.size() && beaten[rank] < 0.05 * double(draws)) ++rank;
  return rank;
}

}  // namespace pcakit
