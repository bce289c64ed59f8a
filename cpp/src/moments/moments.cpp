#include "linalg/cholesky_qr.hpp"
#include "linalg/eigh.hpp"
#include "matrix/first_pass.hpp"
#include "moments/summarise.hpp"
#include "moments/targets.hpp"
#include "runtime/double_double.hpp"
#include "runtime/platform.hpp"

namespace pcakit {
namespace {

Matrix in_data_units(const ColMatrix& root, const FirstPass& first_pass) {
  return reordered<Matrix>(root.array().rowwise() / first_pass.centred.scale.transpose());
}

/// The root of the data's scatter, in the data's units.
Matrix root_of(const WeightedData& data, FirstPass& first_pass) {
  const auto standardised = standardise(data, first_pass.centred);
  const ColMatrix root =
      first_pass.scatter.matrix.size() > 0
          ? triangular_factor(*standardised, std::move(first_pass.scatter.matrix))
          : standardised->to_dense();
  return in_data_units(root, first_pass);
}

/// The moments from products in floats, if those are worth having and resolve most of the columns.
std::optional<Moments> summarise_in_floats(const WeightedData& data) {
  const double rows = double(data.count()), cols = double(data.cols());
  if (!data.view().is_float32() || rows <= 2 * cols || rows * cols * cols < kWorthFloatMoments ||
      !(data.weight() > kLeastWeightForFloats * rows)) {
    return std::nullopt;
  }
  FirstPass first_pass(data, Precision::single, ScatterPrecision::plain);
  const auto root = triangular_factor_from_floats(*standardise(data, first_pass.centred),
                                                  std::move(first_pass.scatter));
  if (!root) return std::nullopt;
  Report report = report_of(data.threads());
  report.in_floats = true;
  return Moments(totals_of(data, first_pass), in_data_units(*root, first_pass), report);
}

/// The rows rotated onto their principal axes, which depend on the scatter alone. Those are found
/// for columns of length 1, so that every column has a say in them.
Matrix principal_rows(const WeightedData& root, const FirstPass& first_pass) {
  const Array to_unit_length = first_pass.centred.scale * reciprocal(first_pass.squares.sqrt());
  const ColMatrix gram = standardise(root, first_pass.scaled_by(to_unit_length.min(0x1p1020)), true)
                             ->scatter(Precision::full)
                             .matrix;
  const ColMatrix rotation = eigh(gram, gram.rows(), root.threads()).vectors;
  return standardise(root, Standardisation::identity(root.cols()), true)
      ->times(rotation)
      .transpose();
}

Matrix dispersion(const WeightedData& data, double divisor, bool correlation) {
  FirstPass first_pass(data, exact_precision(data), ScatterPrecision::plain);
  ColMatrix& s = first_pass.scatter.matrix;
  if (correlation) {
    const Array shrink = (first_pass.squares > 0).select(first_pass.squares.rsqrt(), kNaN);
    scale_both_sides(s, shrink);
    s = s.unaryExpr([](double r) { return std::clamp(r, -1.0, 1.0); });
    s.diagonal() = 0 * shrink + 1;
  } else {
    s /= divisor;
    scale_both_sides(s, first_pass.centred.scale.inverse());
  }
  mirror_lower_triangle(s);
  return Eigen::Map<const Matrix>(s.data(), s.rows(), s.cols());
}

Matrix dispersion(const DataView& x, const Options& options, Weights weights, bool correlation) {
  Threads threads(options);
  const WeightedData data(x, weights, threads);
  return dispersion(data, variance_divisor(data.weight(), data.unit_weight()), correlation);
}

Matrix dispersion(const Moments& moments, const Options& options, bool correlation) {
  require_products(moments);
  Threads threads(options);
  const WeightedData root = WeightedData::derived(moments.root(), threads);
  const Moments::Totals& totals = moments.totals();
  return dispersion(root, variance_divisor(totals.weight, totals.unit_weight), correlation);
}

}  // namespace

Moments summarise(const WeightedData& data) {
  // A few rows are their own root.
  const bool few = data.rows() <= 2 * data.cols();
  if (few) {
    require_memory(24 * double(data.rows()) * double(data.cols()), "the moments of these rows",
                   "use fewer columns, or give PCA or PCR all of the rows at once");
  }
  FirstPass first_pass(data, exact_precision(data),
                       few ? ScatterPrecision::none : ScatterPrecision::plain);
  return {totals_of(data, first_pass), root_of(data, first_pass), report_of(data.threads())};
}

ColMatrix root_about_zero(const MatrixRef& root, const Moments::Totals& totals) {
  ColMatrix taller = ColMatrix::Zero(root.rows() + 1, root.cols() + 1);
  taller.row(0) << totals.mean.high.transpose(), 1;
  taller.row(0) *= std::sqrt(totals.weight);
  taller.bottomLeftCorner(root.rows(), root.cols()) = root;
  return taller;
}

InvalidInput beyond_resolution() {
  return InvalidInput(
      "these moments come from a PCA that did not need the data's smallest directions, and so did "
      "not measure them. Fit all of the rows again, or gather them as Moments from the start");
}

Moments::Moments(const DataView& x, const Options& options, Weights weights, Index targets) {
  Threads threads(options);
  const WeightedData data(x, weights, threads);
  std::optional<Moments> quick =
      options.float32_moments && targets == 0 ? summarise_in_floats(data) : std::nullopt;
  *this = quick ? std::move(*quick) : summarise_with_targets(data, targets);
}

Moments::Moments(Totals totals, const Matrix& root, Report report)
    : totals_(std::move(totals)),
      root_(root.data(), root.data() + root.size()),
      report_(std::move(report)) {
  if (root.cols() != cols() || mean().size() != cols() || totals_.mean.low.size() != cols() ||
      (totals_.resolution.size() != 0 && totals_.resolution.size() != cols()) ||
      totals_.targets < 0 || totals_.targets > cols()) {
    throw InvalidInput("the parts of these moments have sizes that disagree");
  }
}

void Moments::update(const DataView& batch, const Options& options, Weights weights) {
  // A batch of the wrong width is left for merge() to refuse.
  merge(Moments(batch, options, weights, batch.cols() == cols() ? totals_.targets : 0), options);
}

void Moments::merge(const Moments& other, const Options& options) {
  if (&other == this) return merge(Moments(other), options);
  if (other.cols() == 0) return;
  if (cols() > 0 && other.cols() != cols()) {
    throw InvalidInput(
        text("these rows have ", other.cols(), " columns, but the rows before had ", cols()));
  }
  const Totals &a = totals_, &b = other.totals_;
  const Index dropped = a.dropped + b.dropped;
  if (a.count == 0 || b.count == 0) {
    if (a.count == 0) *this = Moments(other);
    totals_.dropped = dropped;
    return;
  }

  // Chan, Golub and LeVeque: S = Sa + Sb + (Wa·Wb / W)·δ·δᵀ, which adds one row to the root.
  Totals sum{a.count + b.count,
             dropped,
             a.weight + b.weight,
             a.log_weight + b.log_weight,
             a.mean,
             a.epsilon.cwiseMax(b.epsilon),
             heaviest_of(a, b)};
  sum.unit_weight = a.unit_weight == b.unit_weight ? a.unit_weight
                                                   : a.weight / sum.weight * a.unit_weight +
                                                         b.weight / sum.weight * b.unit_weight;
  sum.targets = std::max(a.targets, b.targets);
  sum.resolution = a.resolution.size() > 0 ? a.resolution : b.resolution;
  for (Index j = 0; j < std::min(a.resolution.size(), b.resolution.size()); ++j) {
    sum.resolution[j] = std::hypot(a.resolution[j], b.resolution[j]);
  }
  const Vector delta = (b.mean.high - a.mean.high) + (b.mean.low - a.mean.low);
  if (!delta.allFinite())
    throw InvalidInput("the values are too large: their differences overflow");
  // Step from the heavier side, so that the step's rounding is small beside the spread.
  const bool from_a = a.weight >= b.weight;
  const Centre& start = from_a ? a.mean : b.mean;
  const double step = (from_a ? b.weight : -a.weight) / sum.weight;
  for (Index j = 0; j < cols(); ++j) {
    const auto mean = exact_sum(start.high[j], start.low[j] + step * delta[j]);
    sum.mean.high[j] = mean.high, sum.mean.low[j] = mean.low;
  }
  const Vector between = std::sqrt(a.weight / sum.weight * b.weight) * delta;

  if (root().rows() > most_root_rows(cols(), totals_.targets)) compress(options);
  const std::size_t needed = root_.size() + other.root_.size() + cols();
  if (needed > root_.capacity()) {
    require_memory(20 * double(needed), "the moments of these rows", "use fewer columns");
    root_.reserve(needed + needed / 2);
  }
  // Nothing below throws.
  root_.insert(root_.end(), other.root_.begin(), other.root_.end());
  root_.insert(root_.end(), between.begin(), between.end());
  totals_ = std::move(sum);
  report_.passes = std::max(report_.passes, other.report_.passes);
  report_.threads = std::max(report_.threads, other.report_.threads);
}

void Moments::compress(const Options& options) {
  const Index targets = totals_.targets, height = targets > 0 ? cols() - targets + 1 : cols();
  if (root().rows() <= height && is_triangular(root())) return;
  Threads threads(options);
  if (targets > 0 && root().rows() > height) {
    const Matrix factor = factor_with_targets(root(), targets, threads);
    return root_.assign(factor.data(), factor.data() + factor.size());
  }
  const WeightedData stacked = WeightedData::derived(root(), threads);
  const bool tall = root().rows() > cols();
  FirstPass first_pass(stacked, Precision::full,
                       tall ? ScatterPrecision::plain : ScatterPrecision::none);
  const Matrix factor = tall ? root_of(stacked, first_pass) : principal_rows(stacked, first_pass);
  root_.assign(factor.data(), factor.data() + factor.size());
}

Moments Moments::select(const std::vector<Index>& columns) const {
  Matrix kept(root().rows(), Index(columns.size()));
  for (Index i = 0; i < kept.cols(); ++i) {
    if (columns[i] < 0 || columns[i] >= cols()) {
      throw InvalidInput(text("there is no column ", columns[i], " among ", cols()));
    }
    kept.col(i) = root().col(columns[i]);
  }
  Totals totals = totals_;
  // One target alone has all of its products. More must still be the last columns.
  const auto is_target = [&](Index j) { return j >= cols() - totals_.targets; };
  const Index targets = std::count_if(columns.begin(), columns.end(), is_target);
  totals.targets = targets > 1 ? targets : 0;
  if (!std::all_of(columns.end() - totals.targets, columns.end(), is_target))
    require_products(*this);
  totals.mean = {totals_.mean.high(columns), totals_.mean.low(columns)};
  totals.epsilon = totals_.epsilon(columns);
  if (totals_.resolution.size() > 0) totals.resolution = totals_.resolution(columns);
  return {std::move(totals), kept, report_};
}

Matrix covariance(const DataView& x, const Options& options, Weights weights) {
  return dispersion(x, options, weights, false);
}

Matrix covariance(const Moments& moments, const Options& options) {
  return dispersion(moments, options, false);
}

Matrix correlation(const DataView& x, const Options& options, Weights weights) {
  return dispersion(x, options, weights, true);
}

Matrix correlation(const Moments& moments, const Options& options) {
  return dispersion(moments, options, true);
}

}  // namespace pcakit
