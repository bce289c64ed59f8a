// From data with gaps to its moments and its PCA.
#include <numeric>

#include "gaps/conditional.hpp"
#include "gaps/covariance_em.hpp"
#include "gaps/folds.hpp"
#include "gaps/lazy_imputer.hpp"
#include "gaps/low_rank_em.hpp"
#include "gaps/low_rank_pass.hpp"

namespace pcakit {
namespace {

/// Passes over rows in memory, which index their gaps only once.
class PassOverRows {
 public:
  PassOverRows(const GappedView& x, Weights weights, Threads& threads)
      : x_(x), weights_(weights), threads_(threads) {
    check_gapped(x, weights);
  }

  GapSums operator()(const GapPass& pass) {
    if (pass.kind == GapPass::Kind::range) return ColumnRanges::measure(x_, weights_, threads_);
    if (x_.values.cols() != pass.model.width) {
      throw InvalidInput(text("these rows have ", x_.values.cols(),
                              " columns, but the rows before had ", pass.model.width));
    }
    const auto drop = GappedRows::EmptyRows::drop;
    if (pass.fold >= 0) {
      if (folds_.empty()) {
        const GappedView some = select_columns(x_, pass.model.columns);
        folds_ = assign_folds(some, pass.seed, threads_.monitor.options());
      }
      const Vector weights = weights_in_fold(folds_, pass.fold, weights_);
      return sum(pass, GappedRows(x_, pass.model.columns, weights, drop, threads_));
    }
    if (!rows_) rows_.emplace(x_, pass.model.columns, weights_, drop, threads_);
    return sum(pass, *rows_);
  }

 private:
  GapSums sum(const GapPass& pass, const GappedRows& rows) const {
    if (pass.kind == GapPass::Kind::spread) return measure_spread(rows, pass.model, threads_);
    if (pass.kind == GapPass::Kind::covariance)
      return measure_covariance(rows, pass.model, pass.with_observed, threads_);
    return measure_low_rank(rows, pass.model, pass.basis, threads_);
  }

  const GappedView& x_;
  Weights weights_;
  Threads& threads_;
  std::optional<GappedRows> rows_;
  std::vector<std::uint8_t> folds_;
};

/// The same passes, counted, and with a chance to cancel before each.
PassOverBatches counted(PassOverBatches pass, Threads& threads) {
  return [pass = std::move(pass), &threads](const GapPass& what) {
    threads.monitor.begin_pass();
    threads.monitor.checkpoint(0);
    return pass(what);
  };
}

std::vector<Index> others_than(const std::vector<Index>& columns, Index width) {
  std::vector<Index> all(width), others;
  std::iota(all.begin(), all.end(), 0);
  std::set_difference(all.begin(), all.end(), columns.begin(), columns.end(),
                      std::back_inserter(others));
  return others;
}

/// The columns that have values, if the first rows suggest that there are no other gaps.
std::optional<std::vector<Index>> likely_complete_columns(const GappedView& x, Weights weights,
                                                          Threads& threads) {
  constexpr Index kFirstRows = 16;
  if (x.mask) return std::nullopt;
  std::vector<Index> candidates;  // to be empty
  const WeightedData data = WeightedData::of_every_row(x.values, threads);
  Array values(data.cols());
  Eigen::ArrayXi gaps = Eigen::ArrayXi::Zero(data.cols());
  int seen = 0;
  for (Index i = 0; i < data.rows() && seen < kFirstRows; ++i) {
    if (weights.data && weights.data[i] == 0) continue;
    data.read_row(i, {0, data.cols()}, values.data());
    gaps += values.isNaN().cast<int>(), ++seen;
  }
  for (Index j = 0; j < data.cols(); ++j) {
    if (gaps[j] > 0 && gaps[j] < seen) return std::nullopt;
    if (gaps[j] > 0) candidates.push_back(j);
  }
  if (Index(candidates.size()) == data.cols()) return std::nullopt;
  if (!candidates.empty()) {
    try {
      const ColumnRanges ranges(
          ColumnRanges::measure(select_columns(x, candidates), weights, threads));
      if (!ranges.columns().empty()) return std::nullopt;
    } catch (const NonFinite&) {
      return std::nullopt;  // the pass over all columns will say where
    }
  }
  return others_than(candidates, data.cols());
}

/// Puts back the empty columns, as constant ones.
Vector widened(const Vector& values, const std::vector<Index>& columns, Index width,
               double others) {
  Vector all = Vector::Constant(width, others);
  all(columns) = values;
  return all;
}

Matrix widened(const Matrix& rows, const std::vector<Index>& columns, Index width) {
  auto all = zeros<Matrix>(rows.rows(), width);
  all(Eigen::indexing::all, columns) = rows;
  return all;
}

Centre widened(const Centre& mean, const std::vector<Index>& columns, Index width) {
  return {widened(mean.high, columns, width, 0), widened(mean.low, columns, width, 0)};
}

Pca widened(Pca pca, const std::vector<Index>& columns, Index width) {
  if (Index(columns.size()) == width) return pca;
  pca.components = widened(pca.components, columns, width);
  pca.mean = widened(pca.mean, columns, width);
  pca.scale = widened(pca.scale, columns, width, 1);
  pca.deviation = widened(pca.deviation, columns, width, 0);
  pca.imputer = lazy_imputer([narrow = pca.imputer, columns, width] {
    Imputer imputer = narrow();
    imputer.columns = columns, imputer.width = width;
    return imputer;
  });
  return pca;
}

/// The options for a fit of the columns that have values.
GapOptions narrowed(GapOptions options, const std::vector<Index>& columns, Index width) {
  options.missing = Missing::raise;
  if (options.divisors.size() == 0) return options;
  if (options.divisors.size() != width)
    throw InvalidInput(
        text("there are ", options.divisors.size(), " divisors for ", width, " columns"));
  options.divisors = Vector(options.divisors(columns));
  return options;
}

/// The ordinary fit of some columns that have no gaps.
Pca fit_complete(const GappedView& x, const std::vector<Index>& columns, const GapOptions& options,
                 Weights weights, std::optional<Moments>* kept) {
  const DataView view = select_columns(x, columns).values;
  const GapOptions raising = narrowed(options, columns, x.values.cols());
  std::optional<Moments> moments;
  Pca pca;
  if (options.cross_validate) {
    const std::vector<Moments> folds = fold_moments(view, raising, weights);
    pca = fit_pca_by_cv(folds, raising);
    moments.emplace();
    for (const Moments& fold : folds) moments->merge(fold, raising);
  } else {
    pca = fit_pca(view, raising, weights, &moments);
  }
  if (kept && view.cols() == x.values.cols()) *kept = moments;
  // The moments of few rows cost little beside their fit, and fill gaps better than its components.
  if (!moments && view.rows() < view.cols() && view.cols() <= kWidestFullCovariance)
    moments.emplace(view, raising, weights);
  add_imputer(pca, std::move(moments));
  return widened(std::move(pca), columns, x.values.cols());
}

/// A rule that compares eigenvalues with noise must count the rows that would give as much noise.
Index count_by_rule(const Moments& moments, double rows_like_noise, const PcaOptions& options) {
  Moments::Totals totals = moments.totals();
  const double rows = totals.weight / totals.unit_weight;
  const double least = std::min(rows, double(moments.cols() + 1));  // so that `mle` still runs
  totals.unit_weight = totals.weight / std::max(rows_like_noise, least);
  return fit_pca(Moments(std::move(totals), moments.root()), options).components.rows();
}

/// Sampling spreads the eigenvalues left out, which adds θ₁² / (n − 1) to θ₂. The unseen part of
/// the scatter has no such spread, but the control limits need it as complete rows would have had
/// it.
void restore_spread(Pca& pca, const Array& unseen_share) {
  const double theta = square(pca.residual_deviation), degrees = pca.effective_rows() - 1;
  if (!(theta > 0 && pca.residual_degrees > 0)) return;
  const Array off_axes = 1 - pca.components.colwise().squaredNorm().transpose().array();
  const Array variances = (pca.deviation.array() / pca.scale.array()).square();
  const double seen = std::max(1 - (unseen_share * variances * off_axes).sum() / theta, 0.0);
  pca.residual_degrees =
      std::max(1 / (1 / pca.residual_degrees + (1 - square(seen)) / degrees), 1.0);
}

Pca fit_full_covariance(const ObservedColumns& observed, const PassOverBatches& pass,
                        const GapOptions& options, Threads& threads) {
  const CovarianceEm em(observed, pass, options.tolerance, threads);
  Pca pca;
  if (options.cross_validate) {
    std::vector<Moments> folds;
    for (Index fold = 0; fold < kFolds; ++fold)
      folds.push_back(em.fold_moments(fold, options.seed));
    pca = fit_pca_by_cv(folds, options);
  } else {
    const Moments moments = em.moments();
    PcaOptions counted = options;
    if (const auto* rule = std::get_if<Rule>(&options.components); rule && *rule != Rule::all)
      counted.components = count_by_rule(moments, em.rows_like_noise(), options);
    pca = fit_pca(moments, counted);
  }
  restore_spread(pca, em.unseen_share());
  pca.report.solver = "em -> " + pca.report.solver;
  set_imputer(pca, em.imputer());
  return pca;
}

Pca fit_by_em(const ColumnRanges& ranges, const PassOverBatches& pass, const GapOptions& options,
              Threads& threads) {
  const ObservedColumns observed(ranges, pass);
  const auto route = observed.size() > kWidestFullCovariance ? fit_low_rank : fit_full_covariance;
  Pca pca =
      route(observed, pass, narrowed(options, observed.start.columns, ranges.width()), threads);
  pca.observed_share = observed.observed_share();
  pca.report.passes = threads.monitor.passes();
  pca.report.threads = std::max(pca.report.threads, threads.count());
  pca.report.rows_dropped = observed.totals.dropped;
  return widened(std::move(pca), observed.start.columns, ranges.width());
}

Moments moments_by_em(const PassOverBatches& pass, std::vector<Index>* empty, Threads& threads) {
  const ObservedColumns observed(ColumnRanges(pass({})), pass);
  const Moments moments = CovarianceEm(observed, pass, 0, threads).moments();
  const auto& columns = observed.start.columns;
  const Index width = observed.start.width;
  if (empty) *empty = others_than(columns, width);
  Moments::Totals totals = moments.totals();
  totals.mean = widened(totals.mean, columns, width);
  totals.epsilon = widened(totals.epsilon, columns, width, 0);
  return {std::move(totals), widened(moments.root(), columns, width), moments.report()};
}

}  // namespace

GapSums& GapSums::operator+=(const GapSums& other) {
  if (by_column.size() + maxima.size() == 0) return *this = other;
  const auto agree = [](const Matrix& a, const Matrix& b) {
    return a.rows() == b.rows() && a.cols() == b.cols();
  };
  if (!agree(by_column, other.by_column) || !agree(overall, other.overall) ||
      !agree(maxima, other.maxima)) {
    throw InvalidInput("these sums are of different passes, or of batches of different widths");
  }
  by_column += other.by_column, overall += other.overall;
  maxima = maxima.cwiseMax(other.maxima);
  return *this;
}

GapSums measure(const GapPass& pass, const GappedView& batch, const Options& options,
                Weights weights) {
  Threads threads(options);
  return PassOverRows(batch, weights, threads)(pass);
}

Moments expected_moments(const PassOverBatches& batches, const Options& options,
                         std::vector<Index>* empty) {
  Threads threads(options);
  return moments_by_em(counted(batches, threads), empty, threads);
}

Moments expected_moments(const GappedView& x, const Options& options, Weights weights,
                         std::vector<Index>* empty) {
  Threads threads(options);
  PassOverRows rows(x, weights, threads);
  return moments_by_em(counted(std::ref(rows), threads), empty, threads);
}

Pca fit_pca_with_gaps(const PassOverBatches& batches, const GapOptions& options) {
  Threads threads(options);
  const PassOverBatches pass = counted(batches, threads);
  return fit_by_em(ColumnRanges(pass({})), pass, options, threads);
}

Pca fit_pca_with_gaps(const GappedView& x, const GapOptions& options, Weights weights,
                      std::optional<Moments>* moments) {
  Threads threads(options);
  PassOverRows rows(x, weights, threads);
  if (const auto columns = likely_complete_columns(x, weights, threads)) {
    try {
      return fit_complete(x, *columns, options, weights, moments);
    } catch (const NonFinite&) {  // a gap further down, or an infinity that the next pass reports
    }
  }
  const PassOverBatches pass = counted(std::ref(rows), threads);
  const ColumnRanges ranges(pass({}));
  if (!ranges.has_scattered_gaps() && !ranges.columns().empty())
    return fit_complete(x, ranges.columns(), options, weights, moments);
  return fit_by_em(ranges, pass, options, threads);
}

}  // namespace pcakit
