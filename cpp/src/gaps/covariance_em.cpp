#include "gaps/covariance_em.hpp"

#include "gaps/anderson.hpp"
#include "gaps/conditional.hpp"
#include "linalg/cholesky_qr.hpp"

namespace pcakit {
namespace {

/// The iteration ends when a step moves no standardised mean or covariance by more than this.
constexpr double kCovarianceTolerance = 1e-6;
constexpr Index kMostCovarianceSteps = 2000;

/// A mean and the upper triangle of a covariance, as one vector.
Array flattened(const Array& mean, const ColMatrix& covariance) {
  const Index p = mean.size();
  Array all(p + packed(p, 0));
  all.tail(p) = mean;
  for (Index j = 0; j < p; ++j) all.segment(packed(j, 0), j + 1) = covariance.col(j).head(j + 1);
  return all;
}

ColMatrix covariance_in(const Array& flat, Index p) {
  ColMatrix upper(p, p);
  for (Index j = 0; j < p; ++j) upper.col(j).head(j + 1) = flat.segment(packed(j, 0), j + 1);
  return upper.selfadjointView<Eigen::Upper>();
}

}  // namespace

CovarianceEm::CovarianceEm(const ObservedColumns& observed, const PassOverBatches& pass,
                           double tolerance, Threads& threads)
    : observed_(observed),
      pass_(pass),
      threads_(threads),
      size_(observed.size()),
      rows_(effective_rows(observed.totals.weight, observed.totals.unit_weight)),
      shrinkage_(rows_, observed.weight / observed.totals.unit_weight) {
  require_memory(200 * square(double(size_)), "estimating the covariance of these columns",
                 "use fewer columns, or ask PCA for a few components");
  estimate_ = {Array::Zero(size_), ColMatrix::Identity(size_, size_)};
  step();
  shrinkage_.choose([&] { return held_out_error(); });
  converge(tolerance > 0 ? tolerance : kCovarianceTolerance);
}

void CovarianceEm::step() {
  GapPass pass{GapPass::Kind::covariance, observed_.start, {}, zero_filled_.sums.size() == 0};
  pass.model.offset.array() += estimate_.mean * pass.model.unit.array();
  set_precision(pass.model, shrinkage_.precision(estimate_.covariance, threads_));
  const GapSums sums = pass_(pass);
  imputer_ = std::move(pass.model);
  last_ = expectation(sums, zero_filled_);
  estimate_ = {last_.mean, (last_.filled + last_.unseen) / observed_.divisor};
}

// If the pass also measured the zero-filled rows, they replace `zero_filled`.
CovarianceEm::Expectation CovarianceEm::expectation(const GapSums& sums,
                                                    ZeroFilled& zero_filled) const {
  const Index p = size_;
  const Array unit = imputer_.unit.array() / observed_.start.unit.array() * observed_.varies;
  const auto row = [&](Index i) -> Array {
    return sums.by_column.row(i).transpose().array() * unit;
  };
  const auto block = [&](Index top) {
    ColMatrix m = sums.by_column.middleRows(top, p).transpose();
    scale_both_sides(m, unit);
    return m;
  };
  if (sums.by_column.rows() > 2 * p + 1) zero_filled = {row(3 * p + 1), block(2 * p + 1)};
  const double weight = totals_in(sums).weight;
  const Eigen::VectorXd mean = (zero_filled.sums + row(2 * p)) / (weight > 0 ? weight : 1);
  const ColMatrix cross = block(0);
  ColMatrix filled = zero_filled.scatter + cross + cross.transpose();
  for (Index j = 0; j < p; ++j) filled.col(j) -= weight * mean[j] * mean;
  const Array start = observed_.start.offset.array() / observed_.start.unit.array();
  return {(mean.array() - start) * observed_.varies, std::move(filled),
          block(p).selfadjointView<Eigen::Upper>()};
}

double CovarianceEm::held_out_error() {
  // Each shrinkage starts from the estimate of the one before, so a few steps settle its error.
  constexpr int kSteps = 3;
  for (int i = 0; i < kSteps; ++i) step();
  ColMatrix precision = imputer_.precision.transpose();
  scale_both_sides(precision, observed_.start.unit.array() / imputer_.unit.array());
  const double one_row = observed_.totals.unit_weight;
  return shrinkage_.held_out_error(precision, last_.filled / one_row, last_.unseen / one_row,
                                   threads_);
}

void CovarianceEm::converge(double tolerance) {
  // Twenty steps of memory take half the passes of ten if some columns are nearly empty.
  constexpr Index kMostRemembered = 10'000'000;
  Array x = flattened(estimate_.mean, estimate_.covariance);
  AndersonMixing mixing(x.size(), std::clamp<Index>(kMostRemembered / x.size(), 4, 20));
  for (Index steps = 1;; ++steps) {
    step();
    const Array result = flattened(estimate_.mean, estimate_.covariance);
    const double change = (result - x).abs().maxCoeff();
    if (change <= tolerance) return;
    if (steps == kMostCovarianceSteps) {
      throw NotConverged(text("the covariance still moved by ", change, " after ", steps,
                              " steps, where the tolerance is ", tolerance,
                              "; leave out the columns with the fewest values"));
    }
    const Array correction = mixing.correction(x, result);
    x = result;
    for (const double share : {1.0, 0.5, 0.25, 0.125}) {
      const Array trial = result + share * correction;
      Estimate extrapolated{trial.tail(size_), covariance_in(trial, size_)};
      if (!is_safe(extrapolated)) continue;
      x = trial, estimate_ = std::move(extrapolated);
      break;
    }
  }
}

// Extrapolation may take no direction under a quarter of the variance that the step gave it.
bool CovarianceEm::is_safe(const Estimate& extrapolated) const {
  ColMatrix margin = extrapolated.covariance - estimate_.covariance / 4;
  margin.diagonal().array() += shrinkage_.floor() / 2;
  return all_finite(margin.reshaped()) && margin.llt().info() == Eigen::Success;
}

Moments CovarianceEm::moments_of(const Expectation& expected, Moments::Totals totals) const {
  Imputer centred = observed_.start;
  centred.offset.array() += expected.mean * centred.unit.array();
  totals.mean = mean_of(centred), totals.epsilon = observed_.totals.epsilon;
  ColMatrix scatter = expected.filled + expected.unseen;
  scatter.diagonal() = scatter.diagonal().cwiseMax(0.0);
  const ColMatrix root = scatter_root({std::move(scatter)}, threads_);
  return {std::move(totals), root * centred.unit.asDiagonal(), report_of(threads_)};
}

Moments CovarianceEm::fold_moments(Index fold, std::uint64_t seed) const {
  const GapSums sums = pass_({GapPass::Kind::covariance, imputer_, {}, true, fold, seed});
  ZeroFilled zero_filled;
  return moments_of(expectation(sums, zero_filled), totals_in(sums));
}

// A pair of columns is observed in a share s of the rows, where its covariance is r. The other rows
// repeat the shrunk estimate, which therefore settles at s·r / (s + δ − s·δ).
double CovarianceEm::rows_like_noise() const {
  const double s = square(observed_.observed_share()), delta = shrinkage_.share();
  return rows_ * square(s + delta - s * delta) / s;
}

Array CovarianceEm::unseen_share() const {
  const Array unseen = last_.unseen.diagonal();
  return unseen * reciprocal(unseen + last_.filled.diagonal().array());
}

}  // namespace pcakit
