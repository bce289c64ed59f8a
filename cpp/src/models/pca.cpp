#include "pcakit/pca.hpp"

#include "data/rounding.hpp"
#include "models/selection.hpp"
#include "runtime/matrices.hpp"
#include "solvers/factor.hpp"
#include "solvers/orthonormal.hpp"
#include "solvers/spectrum.hpp"

namespace pcakit {
namespace {

constexpr Index kFirstGuess = 16;  // components, when a share of the variance is asked for

/// Fits the rows of `sample`, which are data or else the root of some moments.
class PcaFit {
 public:
  PcaFit(const Sample& sample, const Moments::Totals* totals, const PcaOptions& options)
      : options_(options),
        team_(sample.team()),
        cols_(sample.cols()),
        weight_(totals ? totals->weight : sample.weight()),
        limit_(check(totals ? totals->count : sample.count())),
        float32_(sample.view().is_float32()),
        spectrum_(sample, {expected_count(limit_), options.scale, options.solver,
                           Promise::of(float32_, options.tolerance), options.seed}),
        totals_(totals ? *totals : totals_of(sample, spectrum_.survey())),
        rounding_squares_(scaled(input_rounding(0).lengths).square().sum()) {}

  Pca model() {
    const Index k = choose_count();
    const Array& all = decomposition_.pairs.values;
    Array values = Array::Zero(k);
    values.head(std::min(k, all.size())) = all.head(std::min(k, all.size()));

    // The solvers saw the data divided by this, or each column scaled to length 1.
    const double degrees = weight_ - 1;
    const double unit = options_.scale ? std::sqrt(degrees) : 1 / spectrum_.scale()[0];
    const double trace = spectrum_.diagonal().sum();
    Pca pca;
    pca.mean = totals_.mean;
    pca.deviation = spectrum_.survey().norms / std::sqrt(degrees);
    pca.scale = Vector::Ones(cols_);
    if (options_.scale) pca.scale = (pca.deviation.array() > 0).select(pca.deviation, 1.0);
    const Dense axes = complete_axes(k);
    pca.components = signed_rows(axes);
    pca.singular_values = values.sqrt() * unit;
    pca.score_deviation = pca.singular_values / std::sqrt(degrees);
    pca.explained_variance = values / degrees * unit * unit;
    pca.explained_variance_ratio = values / (trace > 0 ? trace : 1);
    pca.samples = weight_;
    pca.whiten = options_.whiten;
    for (Index i = 0; i < k; ++i) {
      if (may_be_null(values[i]) && is_null(i, values[i], axes.col(i))) pca.score_deviation[i] = 0;
    }
    describe_remainder(pca, k, unit / std::sqrt(degrees));
    pca.report = team_.report();
    pca.report.solver = spectrum_.history();
    pca.report.rows_dropped = totals_.dropped;
    pca.report.residual = all.size() > 0 ? decomposition_.residual / all[0] : 0;
    return pca;
  }

  /// The moments, if the scatter matrix was formed and is small.
  std::optional<Moments> moments() const {
    const Dense* scatter = spectrum_.scatter();
    if (!scatter || cols_ > kWidestKeptScatter) return std::nullopt;
    const Eigenpairs& pairs = decomposition_.pairs;
    const bool whole = pairs.size() >= (pairs.values > 0).count() && decomposition_.rest_sum == 0;
    const Dense root = whole ? Dense(pairs.values.head(pairs.size()).sqrt().matrix().asDiagonal() *
                                     pairs.vectors.transpose())
                             : scatter_root(*scatter, team_);
    const Array units = (spectrum_.diagonal() > 0).select(spectrum_.scale().inverse(), 0.0);
    return Moments(totals_, reordered<Matrix>(root.array().rowwise() * units.transpose()));
  }

 private:
  /// Returns the most components that there can be.
  Index check(Index count) const {
    if (count < 2 && !(count == 1 && weight_ >= 2)) {
      throw InvalidInput(text("PCA needs at least 2 rows, but X has ", count,
                              " that are complete and have a weight above zero (n_samples=", count,
                              ")"));
    }
    if (!(weight_ > 1)) {
      throw InvalidInput(
          text("weights count rows, so they must sum to more than 1, not ", weight_));
    }
    if (!(options_.tolerance >= 0 && options_.tolerance < 1)) {
      throw InvalidInput(text("tol must be at least 0 and under 1, not ", options_.tolerance));
    }
    const Index limit =
        Index(std::min(double(cols_), std::max(double(count), std::floor(weight_))));
    const auto& wanted = options_.components;
    if (const auto* k = std::get_if<Index>(&wanted); k && (*k < 0 || *k > limit)) {
      throw InvalidInput(text("n_components=", *k,
                              " must be between 0 and min(n_samples, n_features)=", limit,
                              " (n_samples=", count, ", n_features=", cols_, ")"));
    }
    if (const auto* f = std::get_if<VarianceFraction>(&wanted);
        f && !(f->value > 0 && f->value < 1)) {
      throw InvalidInput(text("a share of the variance must be between 0 and 1, not ", f->value));
    }
    if (const auto* r = std::get_if<Rule>(&wanted);
        r && *r == Rule::mle && weight_ < double(cols_)) {
      throw InvalidInput(text("n_components='mle' needs as many rows as columns, but there are ",
                              weight_, " and ", cols_, "; try 'gavish-donoho' or 'parallel'"));
    }
    require_memory(24 * double(expected_count(limit)) * double(cols_),
                   "holding this many components", "ask for fewer");
    return limit;
  }

  Index expected_count(Index limit) const {
    if (const auto* k = std::get_if<Index>(&options_.components)) return *k;
    return std::holds_alternative<Rule>(options_.components) ? limit : std::min(limit, kFirstGuess);
  }

  Index choose_count() {
    Index k = expected_count(limit_);
    decomposition_ = spectrum_.leading(k);
    if (const auto* share = std::get_if<VarianceFraction>(&options_.components)) {
      return count_for_share(share->value, k);
    }
    const auto* rule = std::get_if<Rule>(&options_.components);
    if (!rule || *rule == Rule::all) return k;

    // Spread that is only the rounding of the input is neither signal nor noise.
    const Array& all = decomposition_.pairs.values;
    std::vector<double> real(all.begin(), all.begin() + (all > 0).count());
    if (!real.empty() && may_be_null(real.back())) {
      const Dense axes = spectrum_.axes(decomposition_, Index(real.size()));
      for (Index i = axes.cols(); i-- > 0;) {
        if (is_null(i, all[i], axes.col(i))) real.erase(real.begin() + i);
      }
    }
    const Array values = Eigen::Map<const Array>(real.data(), Index(real.size()));
    const Index columns = (spectrum_.diagonal() > 0).count();
    if (*rule == Rule::mle) return minka_rank(values, weight_, columns);
    if (*rule == Rule::gavish_donoho) return gavish_donoho_rank(values, weight_, columns);
    Random random(options_.seed);
    return horn_rank(values, weight_, spectrum_.diagonal(), options_.scale, random, team_);
  }

  /// Asks for more eigenvalues than the `known` until they pass the share.
  Index count_for_share(double share, Index known) {
    for (;; decomposition_ = spectrum_.leading(known)) {
      const Array& values = decomposition_.pairs.values;
      const Index rank = (values > 0).count();
      // A share that is met to within rounding is not passed, on any route.
      double lacking = share * (1 + 1e-12) * spectrum_.diagonal().sum();
      Index k = 0;
      while (k < rank && lacking >= 0) lacking -= values[k++];
      const bool exhausted = decomposition_.rest_sum <= 0;
      if (k <= known && (lacking < 0 || exhausted)) return std::max<Index>(k, 1);
      if (known == limit_) return known;
      // No eigenvalue to come is larger than the last one.
      const double at_least = lacking < 0 || exhausted ? 0 : lacking / values[k - 1];
      known =
          Index(std::min(double(limit_), at_least > 0 ? 2 * (double(k) + at_least) : double(k)));
    }
  }

  /// The axes, completed to k past the rank.
  Dense complete_axes(Index k) const {
    Dense axes = spectrum_.axes(decomposition_, k);
    Index have = axes.cols();
    axes.conservativeResize(cols_, k);
    for (Index j = 0; j < cols_ && have < k; ++j) {
      if (spectrum_.diagonal()[j] != 0) continue;
      axes.row(j).setZero();  // an iteration leaves a trace of its start in a constant column
      axes.col(have++) = Eigen::VectorXd::Unit(cols_, j);
    }
    for (Random random(options_.seed + 1); have < k; have += 16) {
      const Index width = std::min<Index>(16, k - have);
      axes.middleCols(have, width) = random.matrix(cols_, width);
      extend_basis(axes.leftCols(have + width), have, random, team_);
    }
    return axes;
  }

  /// The axes as rows, each with its largest entry positive. Of entries that are equally large but
  /// for rounding, the first counts.
  Matrix signed_rows(const Dense& axes) const {
    auto rows = unwritten<Matrix>(axes.cols(), cols_);
    const double tie = 1 - (float32_ ? 1e-4 : 1e-7);
    team_.for_each(Chunks(axes.cols(), double(16 * cols_)), [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        const auto axis = axes.col(i).array();
        const double highest = axis.maxCoeff(), lowest = axis.minCoeff();
        const double large = std::max(highest, -lowest) * tie;
        const auto is_large = [=](double x) { return std::abs(x) >= large; };
        const bool both = is_large(highest) && is_large(lowest);
        const double leader =
            both ? *std::find_if(axis.begin(), axis.end(), is_large) : highest + lowest;
        rows.row(i) = axis * std::copysign(1.0, leader) + 0.0;  // and no −0
      }
    });
    return rows;
  }

  /// An error in each column, as the solvers see it.
  Array scaled(const Array& errors) const {
    return (spectrum_.survey().norms > 0).select(errors * spectrum_.scale(), 0.0);
  }

  /// What is left of the input's rounding once the mean and the components before this one are
  /// fitted.
  InputRounding input_rounding(Index component, std::optional<double> row_weight = {}) const {
    const Survey& survey = spectrum_.survey();
    InputRounding rounding(totals_, survey.norms, {true, component, row_weight});
    if (survey.precision == Precision::single) {  // the mean's own error moves all rows alike
      const Array moved =
          2 * std::sqrt(weight_) * totals_.epsilon.array() * survey.centred.offset.abs();
      rounding.lengths += moved, rounding.aligned += moved;
    }
    return rounding;
  }

  /// Whether the rounding of the input could have made an eigenvalue this large along this axis.
  bool is_null(Index component, double value, const Eigen::Ref<const Eigen::VectorXd>& axis) const {
    const InputRounding rounding =
        input_rounding(component, spectrum_.row_weight(decomposition_, component));
    const Array along = axis.array().abs();
    return std::sqrt(value) <= (scaled(rounding.lengths) * along).matrix().norm() +
                                   (scaled(rounding.aligned) * along).sum();
  }

  bool may_be_null(double value) const { return value <= 4 * rounding_squares_; }

  void describe_remainder(Pca& pca, Index k, double unit) const {
    const Array& all = decomposition_.pairs.values;
    const auto known = all.tail(std::max<Index>(all.size() - k, 0));
    const double sum = known.sum() + decomposition_.rest_sum;
    const double squares = known.square().sum() + decomposition_.rest_squares;
    if (k >= limit_ || !(sum > 0)) return;
    pca.residual_deviation = std::sqrt(sum) * unit;
    pca.noise_variance = sum / double(limit_ - k) * unit * unit;
    // θ₂ ≤ λₖ·θ₁ bounds an estimate, as does the number of eigenvalues left.
    const double most = double(std::max<Index>(spectrum_.max_rank() - k, 1));
    const double least = k > 0 ? std::clamp(sum / all[k - 1], 1.0, most) : 1;
    pca.residual_degrees = squares > 0 ? std::clamp(square(sum) / squares, least, most) : most;
  }

  const PcaOptions& options_;
  Team& team_;
  const Index cols_;
  const double weight_;
  const Index limit_;
  const bool float32_;
  Spectrum spectrum_;
  const Moments::Totals totals_;
  const double rounding_squares_;
  Decomposition decomposition_;
};

}  // namespace

Pca fit_pca(const DataView& x, const PcaOptions& options, Weights weights,
            std::optional<Moments>* moments) {
  Team team(options);
  const Sample sample(x, weights, team);
  PcaFit fit(sample, nullptr, options);
  Pca pca = fit.model();
  if (moments) *moments = fit.moments();
  return pca;
}

Pca fit_pca(const Moments& moments, const PcaOptions& options) {
  Team team(options);
  const Sample root = Sample::derived(moments.root(), team);
  Pca pca = PcaFit(root, &moments.totals(), options).model();
  pca.report.passes = moments.report().passes;
  pca.report.threads = std::max(pca.report.threads, moments.report().threads);
  return pca;
}

AffineMap Pca::encoder() const {
  auto weights = unwritten<Matrix>(components.rows(), components.cols());
  weights = components.array().rowwise() / scale.transpose().array();
  if (whiten) weights.array().colwise() *= reciprocal(score_deviation);
  return {mean, std::move(weights), Vector::Zero(components.rows())};
}

AffineMap Pca::decoder() const {
  auto weights = reordered<Matrix>(components.transpose().array().colwise() * scale.array());
  if (whiten) weights.array().rowwise() *= score_deviation.transpose().array();
  const Vector origin = Vector::Zero(components.rows());
  return {{origin, origin}, std::move(weights), mean.high};
}

}  // namespace pcakit
