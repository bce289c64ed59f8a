#include "gaps/low_rank_em.hpp"

#include "gaps/low_rank_pass.hpp"
#include "linalg/eigh.hpp"
#include "linalg/orthonormal.hpp"
#include "linalg/products.hpp"

namespace pcakit {
namespace {

/// The relative residual at which the iteration ends, and that if there turns out to be no gap.
constexpr double kLowRankTolerance = 1e-4, kToleranceWithoutGaps = 1e-9;
/// The rounding of a residual, relative to the largest eigenvalue.
constexpr double kResidualRounding = 1e-13;
constexpr Index kMostLowRankSteps = 2000;
/// Further axes that are iterated, so that the last one wanted need not be told from the next.
constexpr Index kSpareAxes = 3;

/// Finds the axes that are eigenvectors of the scatter which they themselves lead one to expect.
///
/// Each pass fills the gaps anew, and multiplies the expected scatter by the axes, their residuals
/// and their last moves. The best axes in that span come next, as in Knyazev's LOBPCG (2001).
class LowRankEm {
 public:
  LowRankEm(const ObservedColumns& observed, Index rank, const Array& divisors, std::uint64_t seed,
            Threads& threads)
      : observed_(observed),
        threads_(threads),
        random_(seed),
        p_(observed.size()),
        k_(rank),
        block_(std::min(k_ + kSpareAxes, p_)),
        degrees_(observed.divisor / observed.totals.unit_weight),
        standardises_(divisors.size() == 0),
        model_(observed.start),
        values_(Array::Zero(k_)) {
    require_memory(500 * double(p_ * block_), "holding this many components", "ask for fewer");
    const Array deviation = observed.start.unit.array() * observed.varies;
    if (!standardises_) {  // with a common factor that keeps the squares in range
      const double longest = (deviation / divisors).maxCoeff();
      model_.unit = divisors / (longest > 0 ? unit_for(longest) : 1);
    }
    model_.reliability = Vector::Zero(k_);
    model_.noise = (deviation / model_.unit.array()).square();
    set_basis(observed.varies.matrix().asDiagonal() * random_.matrix(p_, block_), 0);
  }

  void converge(const PassOverBatches& pass, double tolerance) {
    for (Index steps = 1;; ++steps) {
      const LowRankSums sums(pass({GapPass::Kind::low_rank, model_, reordered<Matrix>(basis_)}),
                             k_);
      const double change = expect(sums);
      if (change <= tolerance) return;
      if (steps == kMostLowRankSteps) {
        throw NotConverged(text("the components still had a residual of ", change, " after ", steps,
                                " steps, where the tolerance is ", tolerance,
                                "; ask for fewer, or leave out the emptiest rows and columns"));
      }
      maximise(sums);
    }
  }

  const Imputer& model() const { return model_; }
  const Array& values() const { return values_; }
  const Array& variances() const { return variances_; }
  double residual() const { return residual_; }
  double residual_spread() const { return residual_spread_; }

 private:
  /// Sets the expected covariance's diagonal and its product with the basis. Returns how far the
  /// model is from agreeing with them.
  double expect(const LowRankSums& sums) {
    const auto axes = basis_.leftCols(k_);
    const double weight = observed_.totals.weight;
    // A filled row's coordinates are its scores times the reliabilities, and its gaps have no
    // residual. So these sums give the residuals of each column's values.
    const auto reliability = model_.reliability.asDiagonal();
    const ColMatrix along = sums.image.leftCols(k_) * reliability;
    const ColMatrix coordinates = reliability * inner_product(axes, along, threads_);
    const ColMatrix fitted = product(axes, coordinates + sums.uncertainty, threads_) - 2 * along;
    const Array residuals =
        sums.squares - sums.unseen_squares + fitted.cwiseProduct(axes).rowwise().sum().array();
    const Array& seen = observed_.weight;
    noise_ = residuals.max(0.0) / (seen - observed_.totals.unit_weight).max(seen / 2);
    // The mean moves by that of those residuals, which takes no longer for a nearly empty column.
    const Array signal = axes * (reliability * (axes.transpose() * sums.sums.matrix()));
    shift_ = ((sums.sums - signal) / seen + signal / weight) * observed_.varies;

    const Array unseen_noise = (weight - seen).max(0.0) * noise_;
    const Eigen::RowVectorXd mean_scores = sums.sums.matrix().transpose() * basis_ / weight;
    // Off the axes, U is needed only as far as symmetry gives it.
    const auto others = basis_.rightCols(basis_.cols() - k_);
    const ColMatrix mirrored =
        product(axes, inner_product(sums.unseen_image, others, threads_), threads_);
    image_ = unwritten<ColMatrix>(p_, basis_.cols());
    for_each_column(threads_, 4 * p_, basis_.cols(), [&](Index c) {
      const auto unseen = c < k_ ? sums.unseen_image.col(c) : mirrored.col(c - k_);
      image_.col(c) = (sums.image.col(c) + unseen - mean_scores[c] * sums.sums.matrix() +
                       (unseen_noise * basis_.col(c).array()).matrix()) /
                      observed_.divisor;
    });
    variances_ =
        (sums.squares - sums.sums.square() / weight + sums.unseen_squares + unseen_noise).max(0.0) *
        observed_.varies / observed_.divisor;

    const Array errors = column_lengths(image_.leftCols(k_) - axes * values_.matrix().asDiagonal());
    residual_ = values_[0] > 0 ? errors.maxCoeff() / values_[0] : 0;
    residual_spread_ = sums.residual_spread;
    const Array beyond_rounding = (errors - kResidualRounding * values_[0]).max(0.0);
    Array moves = shift_.square() * reciprocal(variances_);
    if (standardises_) moves += (variances_.sqrt() - observed_.varies).square();
    return std::max((beyond_rounding > 0).select(beyond_rounding / values_, 0.0).maxCoeff(),
                    std::sqrt(moves.mean()));
  }

  void maximise(const LowRankSums& sums) {
    const ColMatrix projected = inner_product(basis_, image_, threads_);
    const Eigenpairs ritz = eigh((projected + projected.transpose()) / 2, block_, threads_);
    values_ = ritz.values.head(k_).max(0.0);

    // The filled rows spread what is left of them over at most n − 1 directions, but their unseen
    // part spreads over all p.
    const auto turn = ritz.vectors.leftCols(k_);
    const double filled = sums.squares.sum() / observed_.divisor;
    const double kept =
        (turn.transpose() * inner_product(basis_, sums.image, threads_) * turn).trace() /
        observed_.divisor;
    const double cols = observed_.varies.sum(), k = double(k_);
    const double unseen = variances_.sum() - filled - (values_.sum() - kept);
    model_.ridge = std::max(filled - kept, 0.0) / std::max(std::min(degrees_, cols) - k, 1.0) +
                   std::max(unseen, 0.0) / std::max(cols - k, 1.0);
    model_.reliability = reliability_of(values_, model_.ridge, degrees_, cols);
    model_.offset.array() += shift_ * model_.unit.array();
    model_.noise = noise_;
    if (standardises_) {
      const Array variances = (variances_ > 0).select(variances_, 1.0);
      model_.unit.array() *= variances.sqrt(), model_.noise.array() /= variances;
    }

    const Index moved = basis_.cols() - block_;
    auto next = unwritten<ColMatrix>(p_, (moved > 0 ? 3 : 2) * block_);
    next.leftCols(block_) = product(basis_, ritz.vectors, threads_);
    next.middleCols(block_, block_) =
        product(image_, ritz.vectors, threads_) -
        next.leftCols(block_) * ritz.values.head(block_).matrix().asDiagonal();
    if (moved > 0)
      next.rightCols(block_) =
          product(basis_.rightCols(moved), ritz.vectors.bottomRows(moved), threads_);
    set_basis(std::move(next), block_);
  }

  /// The columns before `first` are orthonormal already.
  void set_basis(ColMatrix directions, Index first) {
    basis_ = directions.cols() > p_ ? ColMatrix(directions.leftCols(p_)) : std::move(directions);
    for (const Range some : Tiling{{first, basis_.cols()}, kWideBlock})
      extend_basis(basis_.leftCols(some.end), some.begin, random_, threads_);
    model_.axes = basis_.leftCols(k_).transpose();
  }

  const ObservedColumns& observed_;
  Threads& threads_;
  Random random_;
  const Index p_, k_, block_;
  const double degrees_;
  const bool standardises_;
  Imputer model_;
  Array values_;     // along the model's axes
  ColMatrix basis_;  // orthonormal: the axes, the spare ones, and further directions

  // What the last pass expects.
  ColMatrix image_;
  Array variances_, noise_, shift_;
  double residual_ = 0, residual_spread_ = 0;
};

/// What to divide the columns by, or nothing if that is their standard deviations.
Array checked_divisors(const PcaOptions& options, const ObservedColumns& observed) {
  if (options.divisors.size() == 0)
    return options.scale ? Array() : Array::Ones(observed.size()).eval();
  // A fit of one row with the columns' spreads finds any fault in them.
  PcaOptions checking = options;
  checking.components = Index(0);
  Moments::Totals totals = observed.totals;
  totals.mean = mean_of(observed.start);
  const Matrix spreads = (observed.start.unit.array() * observed.varies).transpose();
  return fit_pca(Moments(std::move(totals), spreads), checking).scale;
}

/// Replaces what a fit of the axes alone says about the components that are left out.
void describe_left_out(Pca& pca, double total_variance, double residual_spread, double cols) {
  const double k = double(pca.components.rows()), degrees = pca.effective_rows() - 1;
  const double left = std::max(total_variance - pca.explained_variance.sum(), 0.0);
  const double count = std::max(std::min(degrees, cols) - k, 1.0);
  pca.explained_variance_ratio = pca.explained_variance / (total_variance > 0 ? total_variance : 1);
  pca.residual_deviation = std::sqrt(left);
  pca.noise_variance = left / std::max(std::min(degrees + 1, double(pca.scale.size())) - k, 1.0);
  // Over normal rows with m degrees of freedom, Q has the relative variance 2·(m·θ₂/θ₁² − 1)/(m +
  // 2).
  const double concentration = (1 + std::max(residual_spread, 0.0) * (degrees + 2) / 2) / degrees;
  pca.residual_degrees = std::clamp(1 / concentration, 1.0, count);
}

}  // namespace

Pca fit_low_rank(const ObservedColumns& observed, const PassOverBatches& pass,
                 const GapOptions& options, Threads& threads) {
  const Index p = observed.size();
  const Index* wanted = std::get_if<Index>(&options.components);
  if (!wanted || options.cross_validate) {
    throw InvalidInput(text("with gaps in over ", kWidestFullCovariance,
                            " columns, the number of components must be given; X has ", p));
  }
  if (!options.centre) {
    throw InvalidInput(text("with gaps in over ", kWidestFullCovariance,
                            " columns, the data must be centred; X has ", p));
  }
  // fit_pca() checks the request, gives the axes their signs, and applies the rank rule.
  PcaOptions plain = options;
  plain.scale = false, plain.divisors = Vector(), plain.tolerance = 0;
  const auto fit_of = [&](const Matrix& root, const Centre& mean) {
    Moments::Totals totals = observed.totals;
    totals.mean = mean;
    return fit_pca(Moments(std::move(totals), root), plain);
  };
  if (*wanted < 0 || *wanted > std::min(p, observed.totals.count))
    fit_of(Matrix::Zero(1, p), mean_of(observed.start));

  const Array divisors = checked_divisors(options, observed);
  LowRankEm em(observed, std::max<Index>(*wanted, 1), divisors, options.seed, threads);
  const double usual = observed.has_gaps ? kLowRankTolerance : kToleranceWithoutGaps;
  em.converge(pass, options.tolerance > 0 ? options.tolerance : usual);

  const Imputer& model = em.model();
  const Array scale = divisors.size() > 0 ? divisors : Array(model.unit);
  const double unit = model.unit[0] / scale[0];
  const Centre mean = mean_of(model);
  const Array lengths = (em.values() * observed.divisor).sqrt() * unit;
  Pca pca =
      fit_of(lengths.matrix().asDiagonal() * model.axes * observed.varies.matrix().asDiagonal(),
             {mean.high.array() / scale, Vector::Zero(p)});
  pca.mean = mean, pca.scale = scale;
  pca.deviation =
      (options.scale ? observed.varies : Array(em.variances().sqrt())) * model.unit.array();
  describe_left_out(pca, em.variances().sum() * square(unit), em.residual_spread(),
                    observed.varies.sum());
  pca.report.solver = "em_low_rank";
  pca.report.residual = em.residual();
  set_imputer(pca, model);
  return pca;
}

}  // namespace pcakit
