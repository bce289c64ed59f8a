#include "pcakit/pls.hpp"

#include "components/path.hpp"
#include "components/wide_nipals.hpp"
#include "moments/summarise.hpp"
#include "moments/targets.hpp"
#include "pca/whole_spectrum.hpp"
#include "pcakit/least_squares.hpp"

namespace pcakit {
namespace {

/// A direction is weak if its terms are this many times as long as their sum. Along any other,
/// fitting the rounding of the data moves the coefficients by no more than 100 such roundings.
constexpr double kWeakDirection = 10;
/// Past this many rows and columns, the rank would take too large a decomposition.
constexpr Index kLargestForRank = 2048;

/// Some of the columns of a first pass, centred and then multiplied by `factors`.
Standardisation centring_of(const FirstPass& pass, Index first, Array factors) {
  const Index count = factors.size();
  return {pass.centred.shift.segment(first, count), pass.centred.offset.segment(first, count),
          std::move(factors)};
}

/// The caller's columns or their root, centred and scaled.
class ScaledColumns final : public PlsMatrix {
 public:
  /// `count` is the number of the caller's rows.
  ScaledColumns(const WeightedData& x, const Standardisation& s, const Rounding& rounding,
                Index count)
      : x_(x),
        rounding_(rounding),
        count_(count),
        lengths_(rounding.lengths().head(x.cols()) * s.scale),
        matrix_(standardise(x, s)),
        transposed_(standardise(x, s, true)) {}

  ColMatrix times(const ColMatrix& w) const override { return matrix_->times(w); }
  ColMatrix transposed_times(const ColMatrix& y) const override { return transposed_->times(y); }
  const Array& lengths() const override { return lengths_; }
  Scatter gram() const { return transposed_->scatter(Precision::full); }

  // The rank rule makes a direction null if its errors are as long as its score. But the steps come
  // upon such a direction gradually, and its share of the coefficients grows all the while. So they
  // also stop where the null directions' rounding would account for the whole effect.
  bool is_rounding(const Array& direction, double cosine, Index step) const override {
    const Array terms = lengths_ * direction;
    const double error = (rounding_.errors(step).min(2.0) * terms).matrix().norm();
    if (!(error < 1)) return true;
    return cosine <= error && terms.matrix().norm() > kWeakDirection &&
           cosine <= error * std::sqrt(null_share());
  }

 private:
  /// The share of a residual's squares that is expected to lie along the null directions.
  double null_share() const {
    if (std::min(x_.rows(), x_.cols()) > kLargestForRank) return 1;
    if (!rank_) rank_ = rounding_.rank([&](const Array& e) { return ErrorSpectrum(x_, e).rank(); });
    const Index null = std::min((lengths_ > 0).count(), count_ - 1) - *rank_;
    return null > 0 ? double(null) / double(count_ - 1 - *rank_) : 0;
  }

  const WeightedData& x_;
  const Rounding& rounding_;
  const Index count_;
  const Array lengths_;
  const std::unique_ptr<StandardisedMatrix> matrix_, transposed_;
  mutable std::optional<Index> rank_;
};

void check_request(const Moments::Totals& totals, Index p, const PlsOptions& options) {
  if (totals.count < 2) throw too_few_rows(totals.count);
  const Index k = options.components, limit = std::min(totals.count, p);
  if (k < 0 || k > limit) {
    throw InvalidInput(text("cannot keep ", k, " components of ", totals.count, " rows and ", p,
                            " columns: the most is ", limit));
  }
  require_memory(64 * double(k) * double(p), "holding this many components", "ask for fewer");
}

/// What each column is divided by, given its standard deviation.
Vector divisors_of(const Vector& deviation, const PlsOptions& options) {
  const Index p = deviation.size();
  if (options.divisors.size() == 0 && !options.scale) return Vector::Ones(p);
  if (options.divisors.size() > 0 && (options.scale || options.divisors.size() != p))
    throw InvalidInput(text("give either scale, or a divisor for each of the ", p, " columns"));
  const Vector& divisors = options.scale ? deviation : options.divisors;
  for (Index j = 0; j < p; ++j) {
    if (divisors[j] > 0 ? divisors[j] < kInfinity : divisors[j] == 0 && deviation[j] == 0) continue;
    throw InvalidInput(
        text("the divisor of column ", j, " is ", divisors[j], ", but ",
             divisors[j] == 0 ? "the column is not constant" : "must be positive and finite"));
  }
  return (divisors.array() > 0).select(divisors, 1.0);
}

/// Fits [X | Y], which are the caller's rows or else the root of moments with the `given` totals.
Pls fit_columns(const WeightedData& data, Index p, const Moments::Totals* given,
                const PlsOptions& options) {
  const FirstPass pass(data, Precision::full, ScatterPrecision::none);
  if (!all_finite(pass.norms))
    throw InvalidInput("the values are too large: their spread overflows");
  const Moments::Totals totals = given ? *given : totals_of(data, pass);
  check_request(totals, p, options);
  const Index k = options.components, t = data.cols() - p;
  const Rounding rounding(totals, pass.norms, p, true);
  const Array lengths = rounding.lengths().head(p);

  Pls pls;
  pls.path = start_path(totals, p, k);
  pls.divisor = variance_divisor(totals.weight, totals.unit_weight);
  pls.deviation = lengths / std::sqrt(pls.divisor);
  pls.scale = divisors_of(pls.deviation, options);

  // `unit` brings the longest scaled column near 1. Constant columns and targets become 0.
  const double longest = (lengths / pls.scale.array()).maxCoeff();
  const double unit = longest > 0 ? unit_for(longest) : 1;
  const Array factors = (lengths > 0).select(unit / pls.scale.array(), 0.0);
  if (!all_finite(factors)) throw InvalidInput("the values are too small to be scaled");
  const Array varies = (rounding.lengths().tail(t) > 0).cast<double>();
  const WeightedData x(columns_of(data.view(), {0, p}), data, data.needs_centring()),
      y(columns_of(data.view(), {p, p + t}), data, data.needs_centring());
  const ScaledColumns a(x, centring_of(pass, 0, factors), rounding, totals.count);
  const ColMatrix targets = standardise(y, centring_of(pass, p, varies))->to_dense();
  const Index most = std::min({k, (lengths > 0).count(), totals.count - 1});
  const bool tries_gram = !x.view().sparse() && suits_pls_gram(x.rows(), p, most);
  std::optional<PlsSteps> from_gram;
  if (tries_gram) from_gram = nipals_from_gram(a, a.gram(), targets, most, data.threads());
  const PlsSteps steps =
      from_gram ? std::move(*from_gram) : nipals(a, targets, most, data.threads());

  pls.weights = zeros<Matrix>(k, p), pls.rotations = zeros<Matrix>(k, p);
  pls.loadings = zeros<Matrix>(k, p);
  pls.score_norms = pls.explained_variance_ratio = Vector::Zero(k);
  const ColMatrix explained = a.transposed_times(steps.scores.leftCols(steps.count));
  const double total = a.lengths().square().sum();
  for (Index i = 0; i < steps.count; ++i) {
    pls.path.directions.row(i) = steps.directions.col(i).array() * factors;
    pls.path.effects.row(i) = steps.effects.col(i);
    pls.weights.row(i) = steps.weights.col(i);
    pls.rotations.row(i) = steps.directions.col(i) * steps.score_norms[i];
    pls.loadings.row(i) = explained.col(i) / steps.score_norms[i];
    pls.score_norms[i] = steps.score_norms[i] / unit;
    pls.explained_variance_ratio[i] = explained.col(i).squaredNorm() / total;
  }
  pls.path.residual_norms = steps.residual_norms;
  pls.report = report_of(data.threads());
  pls.report.solver = from_gram ? "gram" : tries_gram ? "gram -> nipals" : "nipals";
  pls.report.rows_dropped = totals.dropped;
  return pls;
}

}  // namespace

Pls fit_pls(const DataView& x, const DataView& y, const PlsOptions& options, Weights weights) {
  if (x.rows() != y.rows())
    throw InvalidInput(text("X has ", x.rows(), " rows, but y has ", y.rows()));
  if (y.sparse()) throw InvalidInput("y must be dense");
  Threads threads(options);
  const WeightedData joint(x.cols() > 0 ? DataView(x).append(y) : x, weights, threads);
  return fit_columns(joint, x.cols(), nullptr, options);
}

Pls fit_pls(const Moments& moments, Index targets, const PlsOptions& options) {
  if (targets < 1 || targets >= moments.cols())
    throw InvalidInput("a regression needs at least one column and one target");
  require_products(moments, targets);
  // Any direction may be needed, so moments from a PCA must be fit for least squares.
  if (moments.totals().resolution.size() > 0) analyse_design(moments, {options});
  Threads threads(options);
  const WeightedData root = WeightedData::derived(moments.root(), threads);
  Pls pls = fit_columns(root, moments.cols() - targets, &moments.totals(), options);
  pls.report.passes = moments.report().passes;
  pls.report.threads = std::max(pls.report.threads, moments.report().threads);
  return pls;
}

}  // namespace pcakit
