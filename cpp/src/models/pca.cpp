#include "pcakit/pca.hpp"

#include <numeric>

#include "models/selection.hpp"
#include "models/summarise.hpp"
#include "runtime/matrices.hpp"
#include "solvers/orthonormal.hpp"
#include "solvers/rank.hpp"

namespace pcakit {
namespace {

constexpr Index kFirstGuess = 16;  // components, when a share of the variance is asked for

/// An axis whose spread is over this many times its error is real, whatever the other axes are.
constexpr double kSurelyReal = 16;

/// Fits the rows of `sample`, which are data or else the root of some moments.
class PcaFit {
 public:
  PcaFit(const Sample& sample, const Moments::Totals* totals, const PcaOptions& options)
      : sample_(sample),
        given_(totals),
        options_(options),
        team_(sample.team()),
        cols_(sample.cols()),
        weight_(totals ? totals->weight : sample.weight()),
        unit_weight_(totals ? totals->unit_weight : sample.unit_weight()),
        rows_(effective_rows(weight_, unit_weight_)),
        limit_(check(totals ? totals->count : sample.count())),
        float32_(sample.view().is_float32()) {
    start({});
    if (!options.ignore_rounding) return;
    const Array& spreads = spectrum_->survey().norms;
    const Array varies =
        (Rounding(read_totals(), spreads, cols_, true).lengths() > 0).cast<double>();
    if ((varies == 0 && spreads > 0).any()) start(varies);
  }

  Pca model() {
    const Index k = choose_count();
    const Array& all = decomposition_.pairs.values;
    Array values = Array::Zero(k);
    values.head(std::min(k, all.size())) = all.head(std::min(k, all.size()));

    // The solvers saw the data divided by this, or each column scaled to length 1.
    const double degrees = weight_ - unit_weight_;
    const double shrunk = spectrum_->scale().maxCoeff();
    const double unit = options_.scale ? std::sqrt(degrees) : shrunk > 0 ? 1 / shrunk : 1;
    const double trace = spectrum_->diagonal().sum();
    Pca pca;
    pca.mean = totals_.mean;
    pca.deviation =
        (spectrum_->scale() > 0).select(spectrum_->survey().norms / std::sqrt(degrees), 0.0);
    pca.scale = Vector::Ones(cols_);
    if (options_.scale) pca.scale = (pca.deviation.array() > 0).select(pca.deviation, 1.0);
    const Dense axes = complete_axes(k);
    require_resolution(axes, values);
    pca.components = signed_rows(axes);
    pca.singular_values = values.sqrt() * unit;
    pca.score_deviation = pca.singular_values / std::sqrt(degrees);
    pca.explained_variance = pca.score_deviation.array().square();
    pca.explained_variance_ratio = values / (trace > 0 ? trace : 1);
    pca.samples = weight_, pca.unit_weight = unit_weight_;
    pca.whiten = options_.whiten;
    for (const Index i : null_) {
      if (i < k) pca.score_deviation[i] = 0;
    }
    describe_remainder(pca, k, unit / std::sqrt(degrees));
    pca.report = team_.report();
    pca.report.solver = spectrum_->history();
    pca.report.rows_dropped = totals_.dropped;
    pca.report.residual = all.size() > 0 ? decomposition_.residual / all[0] : 0;
    return pca;
  }

  std::optional<Moments> moments() {
    const bool was_rough = spectrum_->is_rough();
    const auto kept = spectrum_->kept_root(decomposition_);
    if (!kept) return std::nullopt;
    if (was_rough && !spectrum_->is_rough()) read_totals();
    const Array units = (spectrum_->diagonal() > 0).select(spectrum_->scale().inverse(), 0.0);
    if (kept->resolution.size() > 0) totals_.resolution = kept->resolution * units;
    return Moments(totals_, reordered<Matrix>(kept->root.array().rowwise() * units.transpose()));
  }

 private:
  void start(Array factors) {
    spectrum_.emplace(sample_,
                      Spectrum::Request{expected_count(limit_), options_.scale, options_.solver,
                                        Promise::of(float32_, options_.tolerance), options_.seed,
                                        std::move(factors)});
  }

  const Moments::Totals& read_totals() {
    return totals_ = given_ ? *given_ : totals_of(sample_, spectrum_->survey());
  }

  /// Returns the most components that there can be.
  Index check(Index count) const {
    if (count < 2 && !(count == 1 && weight_ >= 2)) throw too_few_rows(count);
    variance_divisor(weight_, unit_weight_);
    if (!(options_.tolerance >= 0 && options_.tolerance < 1)) {
      throw InvalidInput(
          text("the tolerance must be at least 0 and under 1, not ", options_.tolerance));
    }
    const Index limit = Index(std::min(double(cols_), std::max(double(count), std::floor(rows_))));
    const auto& wanted = options_.components;
    if (const auto* k = std::get_if<Index>(&wanted); k && (*k < 0 || *k > limit)) {
      throw InvalidInput(text("cannot keep ", *k, " components of ", count, " rows and ", cols_,
                              " columns: the most is ", limit));
    }
    if (const auto* f = std::get_if<VarianceFraction>(&wanted);
        f && !(f->value > 0 && f->value < 1)) {
      throw InvalidInput(text("a share of the variance must be between 0 and 1, not ", f->value));
    }
    if (const auto* r = std::get_if<Rule>(&wanted); r && *r == Rule::mle && rows_ < double(cols_)) {
      throw InvalidInput(text("the rule 'mle' needs as many rows as columns, but there are ", rows_,
                              " and ", cols_, "; try 'gavish-donoho' or 'parallel'"));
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
    decomposition_ = spectrum_->leading(k);
    if (const auto* share = std::get_if<VarianceFraction>(&options_.components)) {
      k = count_for_share(share->value, k);
    }
    if (!find_null_components(k)) {
      spectrum_->start_again();
      return choose_count();
    }
    const auto* rule = std::get_if<Rule>(&options_.components);
    if (!rule || *rule == Rule::all) return k;

    // Spread that is only the rounding of the input is neither signal nor noise.
    const Array& all = decomposition_.pairs.values;
    std::vector<double> real(all.begin(), all.begin() + (all > 0).count());
    for (auto i = null_.rbegin(); i != null_.rend(); ++i) real.erase(real.begin() + *i);
    const Array values = Eigen::Map<const Array>(real.data(), Index(real.size()));
    const Index columns = (spectrum_->diagonal() > 0).count();
    if (*rule == Rule::mle) return minka_rank(values, rows_, columns);
    if (*rule == Rule::gavish_donoho) return gavish_donoho_rank(values, rows_, columns);
    Random random(options_.seed);
    return horn_rank(values, rows_, spectrum_->diagonal(), options_.scale, random, team_);
  }

  /// Lists those of the first k components whose spread is above zero, but no more than rounding,
  /// and recovers those that longer columns hide. Returns false if sums in floats are too rough.
  bool find_null_components(Index k) {
    const Rounding rounding(read_totals(), spectrum_->survey().norms, cols_, true);
    const bool all_wanted = k >= spectrum_->max_rank();
    const bool may_hide = decomposition_.may_hide_short_columns && spectrum_->can_grade();
    Array clearance = clearances(rounding, k);
    null_.clear();
    if (!may_hide && (clearance > kSurelyReal).all()) return true;
    if (spectrum_->is_rough()) return false;

    Index null = (clearance <= 1).count();
    if (all_wanted || may_hide) {
      const auto count = [&](const Array& errors) { return ErrorSpectrum(sample_, errors).rank(); };
      const Index rank = rounding.rank(count) + promoted(rounding).count();
      if (may_hide && decomposition_.resolved() < std::min(k, rank)) {
        decomposition_ = spectrum_->graded();
        clearance = clearances(rounding, k);
        null = (clearance <= 1).count();
      }
      if (all_wanted) null = std::max<Index>(clearance.size() - rank, 0);
    }
    null_.resize(clearance.size());
    std::iota(null_.begin(), null_.end(), 0);
    std::stable_sort(null_.begin(), null_.end(),
                     [&](Index a, Index b) { return clearance[a] < clearance[b]; });
    null_.resize(null);
    std::sort(null_.begin(), null_.end());
    return true;
  }

  /// The columns that vary only by their rounding, and that scaling has made as long as any other.
  Eigen::ArrayX<bool> promoted(const Rounding& rounding) const {
    return rounding.lengths() == 0 && spectrum_->diagonal() * double(options_.scale) > 0;
  }

  /// The spread along each of the first k axes that has any, over the error along it. Empty if
  /// none comes near the error of any column.
  Array clearances(const Rounding& rounding, Index k) const {
    const Array& values = decomposition_.pairs.values;
    const auto errors = [&](Index axes) -> Array {
      const Array lengths = spectrum_->diagonal().sqrt();
      return promoted(rounding).select(0.0, rounding.errors(axes).min(2.0) * lengths);
    };
    const Index count = std::min(k, decomposition_.pairs.size());
    if (count == 0 || values[count - 1] > square(kSurelyReal * errors(0).maxCoeff())) return {};
    const Dense axes = spectrum_->axes(decomposition_, count);
    Array clearance(count);
    for (Index i = 0; i < count; ++i) {
      clearance[i] = std::sqrt(values[i]) / (errors(i) * axes.col(i).array()).matrix().norm();
    }
    return clearance;
  }

  /// Throws if moments that another fit handed over do not resolve these axes.
  void require_resolution(const Dense& axes, const Array& values) const {
    if (totals_.resolution.size() == 0) return;
    const Array resolution = totals_.resolution.array() * spectrum_->scale();
    const double slack = kEpsilon * resolution.square().sum();  // for the axes of constant columns
    for (Index i = 0; i < axes.cols(); ++i) {
      if ((resolution * axes.col(i).array()).square().sum() > values[i] + slack)
        throw beyond_resolution();
    }
  }

  /// Asks for more eigenvalues than the `known` until they pass the share.
  Index count_for_share(double share, Index known) {
    for (;; decomposition_ = spectrum_->leading(known)) {
      const Array& values = decomposition_.pairs.values;
      const Index rank = (values > 0).count();
      // A share that is met to within rounding is not passed, on any route.
      double lacking = share * (1 + 1e-12) * spectrum_->diagonal().sum();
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
    Dense axes = spectrum_->axes(decomposition_, k);
    Index have = axes.cols();
    axes.conservativeResize(cols_, k);
    for (Index j = 0; j < cols_ && have < k; ++j) {
      if (spectrum_->diagonal()[j] != 0) continue;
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

  void describe_remainder(Pca& pca, Index k, double unit) const {
    const Array& all = decomposition_.pairs.values;
    const auto known = all.tail(std::max<Index>(all.size() - k, 0));
    const double sum = known.sum() + decomposition_.rest_sum;
    const double squares = known.square().sum() + decomposition_.rest_squares;
    if (k >= limit_ || !(sum > 0)) return;
    pca.residual_deviation = std::sqrt(sum) * unit;
    pca.noise_variance = sum / double(limit_ - k) * unit * unit;
    // θ₂ ≤ λₖ·θ₁ bounds an estimate, as does the number of eigenvalues left.
    const double most = double(std::max<Index>(spectrum_->max_rank() - k, 1));
    const double least = k > 0 ? std::clamp(sum / all[k - 1], 1.0, most) : 1;
    pca.residual_degrees = squares > 0 ? std::clamp(square(sum) / squares, least, most) : most;
  }

  const Sample& sample_;
  const Moments::Totals* given_;
  const PcaOptions& options_;
  Team& team_;
  const Index cols_;
  const double weight_, unit_weight_, rows_;
  const Index limit_;
  const bool float32_;
  std::optional<Spectrum> spectrum_;
  Moments::Totals totals_;
  std::vector<Index> null_;  // ascending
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

double Pca::effective_rows() const { return pcakit::effective_rows(samples, unit_weight); }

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
