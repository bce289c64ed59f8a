#include "pcakit/pca.hpp"

#include "accuracy/rounding.hpp"
#include "linalg/orthonormal.hpp"
#include "matrix/part_task.hpp"
#include "moments/summarise.hpp"
#include "moments/targets.hpp"
#include "pca/checks.hpp"
#include "pca/kept_moments.hpp"
#include "pca/null_components.hpp"
#include "pca/selection.hpp"
#include "pca/solve.hpp"

namespace pcakit {
namespace {

/// Entries of an axis count as equally large within these, which are above any route's errors.
constexpr double kFloatTie = 1e-4, kDoubleTie = 1e-7;
/// A share of the variance must be exceeded by this much, so that all routes agree on ties.
constexpr double kShareRounding = 1e-12;

/// Fits the rows of `data`. If they are in parts, or the root of some moments, they come with
/// totals.
class PcaFit {
 public:
  PcaFit(const WeightedData& data, const Moments::Totals* totals, const PcaOptions& options)
      : data_(data),
        given_(totals),
        options_(options),
        threads_(data.threads()),
        cols_(data.cols()),
        weight_(totals ? totals->weight : data.weight()),
        unit_weight_(totals ? totals->unit_weight : data.unit_weight()),
        rows_(effective_rows(weight_, unit_weight_)),
        limit_(most_components(options, totals ? totals->count : data.count(), cols_, weight_,
                               unit_weight_)),
        float32_(data.parts() ? data.parts()->census.float32
                 : totals     ? options.float32_moments && totals->epsilon.minCoeff() > kEpsilon
                              : data.view().is_float32()) {
    const Array factors = reciprocal(options.divisors);
    start(factors);
    const Array& spreads = c_->first_pass().norms;
    check_zero_divisors(options, spreads);
    if (!options.ignore_rounding) return;
    const Array varies =
        (Rounding(read_totals(), spreads, cols_, options.centre).lengths() > 0).cast<double>();
    if ((varies == 0 && spreads > 0).any())
      start(factors.size() > 0 ? Array(varies * factors) : varies);
  }

  Pca model() {
    const Index k = choose_count();
    const Array& all = found_.pairs.values;
    Array values = Array::Zero(k);
    values.head(std::min(k, all.size())) = all.head(std::min(k, all.size()));

    Pca pca;
    pca.samples = weight_, pca.unit_weight = unit_weight_;
    pca.whiten = options_.whiten, pca.centred = options_.centre;
    // `unit` undoes the scaling that the solvers saw.
    const double degrees = pca.divisor();
    const double unit = options_.scale ? std::sqrt(degrees) : 1 / c_->unit();
    const double trace = c_->diagonal().sum();
    pca.mean = totals_.mean;
    pca.deviation = (c_->scale() > 0).select(c_->first_pass().norms / std::sqrt(degrees), 0.0);
    const Vector& divisors = options_.scale ? pca.deviation : options_.divisors;
    pca.scale = Vector::Ones(cols_);
    if (divisors.size() > 0) pca.scale = (divisors.array() > 0).select(divisors, 1.0);
    const ColMatrix axes = complete_axes(k);
    require_resolution(*c_, totals_, axes, values);
    pca.components = signed_rows(axes);
    pca.singular_values = values.sqrt() * unit;
    pca.score_deviation = pca.singular_values / std::sqrt(degrees);
    pca.explained_variance = pca.score_deviation.array().square();
    pca.explained_variance_ratio = values / (trace > 0 ? trace : 1);
    for (const Index i : null_) {
      if (i < k) pca.score_deviation[i] = 0;
    }
    describe_tail(pca, k, unit / std::sqrt(degrees));
    pca.report = report_of(threads_);
    pca.report.solver = c_->history();
    pca.report.rows_dropped = totals_.dropped;
    pca.report.residual = all.size() > 0 ? found_.residual / all[0] : 0;
    return pca;
  }

  /// The scores U·Σ, from the vectors of A·Aᵀ, which saves a third of fitting and transforming wide
  /// data in full. They differ from A·V by each residual over its eigenvalue.
  Matrix scores(const Pca& pca) const {
    const Index k = pca.components.rows(), known = std::min(k, found_.pairs.size());
    if (!found_.transposed || data_.weights() || known == 0 ||
        found_.residual > Promise::of(float32_).residual * found_.pairs.values[known - 1]) {
      return {};
    }
    Array lengths = signs_ * pca.singular_values.array();
    if (pca.whiten) lengths *= reciprocal(pca.score_deviation);
    auto scores = zeros<Matrix>(data_.rows(), k);
    scores.leftCols(known) = reordered<Matrix>(
        found_.pairs.vectors.leftCols(known).array().rowwise() * lengths.head(known).transpose());
    return scores;
  }

  std::optional<Moments> moments() {
    if (!c_->keeps_moments() || !options_.centre) return std::nullopt;
    return kept_moments(*c_, found_, totals_);
  }

 private:
  void start(Array factors) {
    const Promise promise = Promise::of(float32_, options_.tolerance);
    c_.emplace(data_, Scaling{options_.scale, std::move(factors)},
               Request{expected_count(options_, limit_), options_.solver, promise, options_.seed});
  }

  const Moments::Totals& read_totals() {
    return totals_ = given_ ? *given_ : totals_of(data_, c_->first_pass());
  }

  Index choose_count() {
    Index k = expected_count(options_, limit_);
    found_ = solve_eigenpairs(*c_, k);
    if (const auto* share = std::get_if<VarianceFraction>(&options_.components)) {
      k = count_for_share(share->value, k);
    }
    const auto null =
        find_null_components(*c_, found_, k, read_totals(), options_.scale, options_.centre);
    if (!null) {
      c_->use_doubles();
      return choose_count();
    }
    null_ = *null;
    const auto* rule = std::get_if<Rule>(&options_.components);
    if (!rule || *rule == Rule::all) return k;

    // Spread that is only the rounding of the input is neither signal nor noise.
    const Array& all = found_.pairs.values;
    std::vector<double> real(all.begin(), all.begin() + (all > 0).count());
    for (auto i = null_.rbegin(); i != null_.rend(); ++i) real.erase(real.begin() + *i);
    const Array values = Eigen::Map<const Array>(real.data(), Index(real.size()));
    const Index columns = (c_->diagonal() > 0).count();
    if (*rule == Rule::mle) return minka_rank(values, rows_, columns);
    const double rows = rows_ + !options_.centre;  // these two rules allow a row for the mean
    if (*rule == Rule::gavish_donoho) return gavish_donoho_rank(values, rows, columns);
    Random random(options_.seed);
    return horn_rank(values, rows, c_->diagonal(), options_.scale, random, threads_);
  }

  /// Asks for more eigenvalues than the `known` until they pass the share.
  Index count_for_share(double share, Index known) {
    for (;; found_ = solve_eigenpairs(*c_, known)) {
      const Array& values = found_.pairs.values;
      const Index rank = (values > 0).count();
      double lacking = share * (1 + kShareRounding) * c_->diagonal().sum();
      Index k = 0;
      while (k < rank && lacking >= 0) lacking -= values[k++];
      const bool exhausted = found_.tail.sum <= 0;
      if (k <= known && (lacking < 0 || exhausted)) return std::max<Index>(k, 1);
      if (known == limit_) return known;
      // No eigenvalue to come is larger than the last one.
      const double at_least = lacking < 0 || exhausted ? 0 : lacking / values[k - 1];
      known =
          Index(std::min(double(limit_), at_least > 0 ? 2 * (double(k) + at_least) : double(k)));
    }
  }

  /// The axes, completed to k past the rank.
  ColMatrix complete_axes(Index k) const {
    ColMatrix axes = principal_axes(*c_, found_, k);
    Index have = axes.cols();
    axes.conservativeResize(cols_, k);
    for (Index j = 0; j < cols_ && have < k; ++j) {
      if (c_->diagonal()[j] != 0) continue;
      axes.row(j).setZero();  // an iteration leaves a trace of its start in a constant column
      axes.col(have++) = Eigen::VectorXd::Unit(cols_, j);
    }
    for (Random random(options_.seed + 1); have < k; have += kWideBlock) {
      const Index width = std::min(kWideBlock, k - have);
      axes.middleCols(have, width) = random.matrix(cols_, width);
      extend_basis(axes.leftCols(have + width), have, random, threads_);
    }
    return axes;
  }

  /// The axes as rows, each with its largest entry positive. Of entries that are equally large but
  /// for rounding, the first counts.
  Matrix signed_rows(const ColMatrix& axes) {
    signs_ = Array(axes.cols());
    auto rows = unwritten<Matrix>(axes.cols(), cols_);
    const double tie = 1 - (float32_ ? kFloatTie : kDoubleTie);
    threads_.for_each(Chunks(axes.cols(), double(kReadCost * cols_)), [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        const auto axis = axes.col(i).array();
        const double highest = axis.maxCoeff(), lowest = axis.minCoeff();
        const double large = std::max(highest, -lowest) * tie;
        const auto is_large = [=](double x) { return std::abs(x) >= large; };
        const bool both = is_large(highest) && is_large(lowest);
        const double leader =
            both ? *std::find_if(axis.begin(), axis.end(), is_large) : highest + lowest;
        signs_[i] = std::copysign(1.0, leader);
        rows.row(i) = axis * signs_[i] + 0.0;  // and no −0
      }
    });
    return rows;
  }

  void describe_tail(Pca& pca, Index k, double unit) const {
    const Array& all = found_.pairs.values;
    const auto known = all.tail(std::max<Index>(all.size() - k, 0));
    const double sum = known.sum() + found_.tail.sum;
    const double squares = known.square().sum() + found_.tail.squares;
    if (k >= limit_ || !(sum > 0)) return;
    pca.residual_deviation = std::sqrt(sum) * unit;
    pca.noise_variance = sum / double(limit_ - k) * unit * unit;
    // (Σλ)² / Σλ² lies between Σλ / λₖ and the number of eigenvalues left.
    const double most = double(std::max<Index>(c_->max_rank() - k, 1));
    const double least = k > 0 ? std::clamp(sum / all[k - 1], 1.0, most) : 1;
    pca.residual_degrees = squares > 0 ? std::clamp(square(sum) / squares, least, most) : most;
  }

  const WeightedData& data_;
  const Moments::Totals* given_;
  const PcaOptions& options_;
  Threads& threads_;
  const Index cols_;
  const double weight_, unit_weight_, rows_;
  const Index limit_;
  const bool float32_;
  std::optional<Covariance> c_;
  Moments::Totals totals_;
  std::vector<Index> null_;  // ascending
  Decomposition found_;
  Array signs_;  // that the axes were given
};

Moments::Totals about_zero(Moments::Totals totals) {
  totals.mean.high.setZero(), totals.mean.low.setZero();
  return totals;
}

}  // namespace

Pca fit_pca(const DataView& x, const PcaOptions& options, Weights weights,
            std::optional<Moments>* moments, Matrix* scores) {
  if (scores) *scores = Matrix();
  // The moments that are kept must have the mean, which products about 0 would not give.
  if (!options.centre && Shape::keeps_moments(x.rows(), x.cols(), options.solver)) {
    Moments kept(x, options, weights);
    Pca pca = fit_pca(kept, options);
    if (moments) *moments = std::move(kept);
    return pca;
  }
  Threads threads(options);
  const WeightedData rows(x, weights, threads), data(x, rows, options.centre);
  PcaFit fit(data, nullptr, options);
  Pca pca = fit.model();
  if (scores) *scores = fit.scores(pca);
  if (moments) *moments = fit.moments();
  return pca;
}

Pca fit_pca(const Moments& moments, const PcaOptions& options) {
  require_products(moments);
  Threads threads(options);
  const auto fit = [&](const DataView& root, const Moments::Totals& totals) {
    return PcaFit(WeightedData::derived(root, threads), &totals, options).model();
  };
  Pca pca = options.centre
                ? fit(moments.root(), moments.totals())
                : fit(root_about_zero(moments.root(), moments.totals()).leftCols(moments.cols()),
                      about_zero(moments.totals()));
  pca.report.passes = moments.report().passes;
  pca.report.threads = std::max(pca.report.threads, moments.report().threads);
  return pca;
}

Pca fit_pca(const Parts& parts, const PcaOptions& options, std::optional<PartSums> first) {
  Threads threads(options);
  threads.monitor.begin_pass();
  if (!first) first = parts.pass(PartTask::first(parts.by_rows));
  const Moments& lengths = first->values().lengths;
  if (lengths.count() == 0) throw too_few_rows(0);
  const Index p = lengths.cols();
  const DataInParts data{
      parts, first->values().census,
      options.centre ? lengths.totals() : about_zero(lengths.totals()),
      options.centre
          ? column_lengths(lengths.root())
          : column_lengths(root_about_zero(lengths.root(), lengths.totals()).leftCols(p)),
      options.centre};
  return PcaFit(WeightedData(data, threads), &data.totals, options).model();
}

}  // namespace pcakit
