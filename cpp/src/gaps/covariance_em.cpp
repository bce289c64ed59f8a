#include "gaps/covariance_em.hpp"

#include "gaps/anderson.hpp"
#include "gaps/conditional.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/cholesky_qr.hpp"
#include "linalg/products.hpp"

namespace pcakit {
namespace {

/// The iteration ends when a step moves no standardised mean or covariance by more than this.
constexpr double kCovarianceTolerance = 1e-6;
constexpr Index kMostCovarianceSteps = 2000;
/// Pseudo-rows have at least this share of the weight, which bounds the precision's condition.
constexpr double kLeastShrinkage = 1e-6;
/// With this many rows for each column, overfitting costs a fill under 1% of its error.
constexpr double kAmpleRows = 50;

/// How many complete rows estimate a regression as well as these do. The power lies between 1, for
/// the target's gaps alone, and 2, for pairs. On a dozen tables it chose better than either.
double rows_for_regression(double rows, double observed_share) {
  return rows * std::pow(observed_share, 1.5);
}

/// Tries a quarter as many pseudo-rows each time, down to 1, for as long as error(number) does not
/// rise. Of numbers that predict about as well, the smallest biases the covariance least.
template <class Error>
double least_pseudo_rows(double rows, double observed_share, Index cols, const Error& error) {
  constexpr double kAboutAsWell = 1.005;
  if (rows_for_regression(rows, observed_share) >= kAmpleRows * double(cols)) return 1;
  double number = 1;
  while (number <= std::min(rows, 4 * double(cols))) number *= 4;
  for (double best = error(number); number > 1; number /= 4) {
    const double next = error(number / 4);
    if (next > kAboutAsWell * best) break;
    best = std::min(best, next);
  }
  return number;
}

ColMatrix shrunk_inverse(ColMatrix covariance, double rows, double pseudo_rows, Threads& threads) {
  const double share = std::max(pseudo_rows / (rows - 1 + pseudo_rows), kLeastShrinkage);
  covariance *= 1 - share;
  covariance.diagonal().array() += share;
  const ColMatrix root = inverse_cholesky(covariance, threads);
  return PlainMatrix(root.transpose(), threads)->scatter(Precision::full).matrix;
}

/// The diagonal of Ω·S·Ω.
Array sandwiched(const ColMatrix& precision, const ColMatrix& s, Threads& threads) {
  return product(precision, s, threads).cwiseProduct(precision).rowwise().sum();
}

/// The squared error of predicting each observed cell from the rest of its row, had that row not
/// been in the fit. It is generalised cross-validation, with every row at the mean leverage.
///
/// Row z has the residuals (Ω·z)ⱼ / ωⱼ, where ω is the diagonal of the observed cells' precision.
/// `filled` is the scatter of the filled rows, and `counts` are each column's observed rows.
double cell_error(const ColMatrix& precision, const ColMatrix& filled, const Array& omega,
                  const Array& counts, double rows, double pseudo_rows, Threads& threads) {
  const double all = rows - 1 + pseudo_rows;
  const Array squares = sandwiched(precision, filled, threads) / counts;
  const double whole_row = (precision.cwiseProduct(filled).sum() / all + 1) / rows;
  const Array leverage = (whole_row - squares / (all * omega)) *
                         (rows / rows_for_regression(rows, counts.mean() / rows));
  return (counts * squares / ((1 - leverage).max(1e-3) * omega).square()).sum();
}

/// A mean and the lower triangle of a covariance, as one vector.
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

void set_precision(Imputer& model, ColMatrix covariance, double rows, double pseudo_rows,
                   Threads& threads) {
  ColMatrix precision = shrunk_inverse(std::move(covariance), rows, pseudo_rows, threads);
  const Array deviation = precision.diagonal().array().rsqrt();
  scale_both_sides(precision, deviation);
  precision.diagonal().setOnes();
  mirror_lower_triangle(precision);
  model.precision = Matrix(precision.transpose());
  model.unit.array() *= deviation;
}

double pseudo_rows_for(const ColMatrix& correlations, double rows, Threads& threads) {
  const Index p = correlations.cols();
  return least_pseudo_rows(rows, 1, p, [&](double number) {
    const ColMatrix precision = shrunk_inverse(correlations, rows, number, threads);
    return cell_error(precision, correlations * (rows - 1), precision.diagonal(),
                      Array::Constant(p, rows), rows, number, threads);
  });
}

CovarianceEm::CovarianceEm(const ObservedColumns& observed, const PassOverBatches& pass,
                           double tolerance, Threads& threads)
    : observed_(observed),
      pass_(pass),
      threads_(threads),
      size_(observed.size()),
      rows_(effective_rows(observed.totals.weight, observed.totals.unit_weight)) {
  require_memory(200 * square(double(size_)), "estimating the covariance of these columns",
                 "use fewer columns, or ask PCA for a few components");
  estimate_ = {Array::Zero(size_), ColMatrix::Identity(size_, size_)};
  step();
  choose_pseudo_rows();
  converge(tolerance > 0 ? tolerance : kCovarianceTolerance);
}

void CovarianceEm::step() {
  GapPass pass{GapPass::Kind::covariance, observed_.start, {}, zero_filled_.sums.size() == 0};
  pass.model.offset.array() += estimate_.mean * pass.model.unit.array();
  set_precision(pass.model, estimate_.covariance, rows_, pseudo_rows_, threads_);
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

void CovarianceEm::choose_pseudo_rows() {
  // Each number starts from the estimate of the one before, so a few steps settle its error.
  constexpr int kSteps = 3;
  pseudo_rows_ = least_pseudo_rows(rows_, observed_.observed_share(), size_, [&](double number) {
    pseudo_rows_ = number;
    for (int i = 0; i < kSteps; ++i) step();
    return held_out_error();
  });
}

double CovarianceEm::held_out_error() const {
  const double one_row = observed_.totals.unit_weight;
  ColMatrix precision = imputer_.precision.transpose();
  scale_both_sides(precision, observed_.start.unit.array() / imputer_.unit.array());
  // A row's observed cells have the precision Ω − Ω·C·Ω, which is 0 in its gaps.
  const Array counts = observed_.weight / one_row;
  const Array lost = sandwiched(precision, last_.unseen, threads_) / one_row;
  const Array omega = ((rows_ * precision.diagonal().array() - lost) / counts).max(kEpsilon);
  return cell_error(precision, last_.filled / one_row, omega, counts, rows_, pseudo_rows_,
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
  margin.diagonal().array() += std::max(pseudo_rows_ / rows_, kLeastShrinkage) / 2;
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

Array CovarianceEm::unseen_share() const {
  const Array unseen = last_.unseen.diagonal();
  return unseen * reciprocal(unseen + last_.filled.diagonal().array());
}

}  // namespace pcakit
