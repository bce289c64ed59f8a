#include "pcakit/least_squares.hpp"

#include "accuracy/rounding.hpp"
#include "matrix/first_pass.hpp"
#include "moments/summarise.hpp"
#include "moments/targets.hpp"
#include "regression/iterative_least_squares.hpp"
#include "regression/refinement.hpp"
#include "regression/wide_least_squares.hpp"

namespace pcakit {
namespace {

/// A model of p columns with everything that does not depend on the solution.
LinearModel start_model(const Moments::Totals& totals, Index p, bool intercept) {
  const Index t = totals.epsilon.size() - p;
  if (p < 1 || t < 1) throw InvalidInput("least squares needs at least one column and one target");
  if (totals.count < 2) throw too_few_rows(totals.count);
  const double keep = intercept ? 1 : 0;
  LinearModel model;
  model.centre = {keep * totals.mean.high.head(p), keep * totals.mean.low.head(p)};
  model.centre_value = keep * totals.mean.high.tail(t);
  model.centre_value_low = keep * totals.mean.low.tail(t);
  model.count = totals.count;
  model.weight = totals.weight;
  model.log_weight = totals.log_weight;
  model.has_intercept = intercept;
  model.report.rows_dropped = totals.dropped;
  return model;
}

void set_intercept(LinearModel& model) {
  model.intercept = model.centre_value - model.coefficients * model.centre.high -
                    model.coefficients * model.centre.low;
}

void finish_report(LinearModel& model, const Threads& threads, const Report& earlier) {
  model.report.passes = std::max(report_of(threads).passes, earlier.passes);
  model.report.threads = std::max(report_of(threads).threads, earlier.threads);
  model.report.instruction_set = instruction_set();
}

/// Whether so few rows are better solved through their own Gram matrix than through a p × p one.
bool is_wide(Index rows, Index p) { return p > kWidestKeptScatter && rows < p; }

bool iterates(const DataView& x, LeastSquaresSolver solver) {
  if (solver != LeastSquaresSolver::automatic) return solver == LeastSquaresSolver::iterative;
  return (x.sparse() || is_mostly_levels(x)) && std::min(x.rows(), x.cols()) > kLargestDirectSparse;
}

/// Throws unless the moments resolve every direction of their columns.
void require_resolution(const Moments& moments, Threads& threads) {
  const Vector& resolution = moments.totals().resolution;
  if (resolution.size() == 0) return;
  const Design design = ColumnBasis(moments, 0, true, threads).design();
  if (design.rank < (design.norms.array() > 0).count() ||
      (resolution.asDiagonal() * design.inverse_root).norm() > 1) {
    throw beyond_resolution();
  }
}

/// Without an intercept, `y` ends in a constant column. `spreads` are the centred lengths.
void fit_wide(const WeightedData& x, const ColMatrix& y, const Moments::Totals& totals,
              const Array& spreads, LinearModel& model) {
  const Index t = spreads.size() - x.cols();
  const Rounding rounding(totals, spreads, x.cols(), model.has_intercept);
  const WideDesign design(x, totals, rounding, model.has_intercept, t == 0);
  model.design = design.design();
  if (t == 0) return;
  model.target_norms = rounding.lengths().tail(t);
  Array lengths = Array::Constant(y.cols(), std::sqrt(totals.weight));
  lengths.head(t) = model.target_norms;
  const WideDesign::Solution solution = design.solve(y * reciprocal(lengths).matrix().asDiagonal());
  model.coefficients =
      model.target_norms.asDiagonal() * solution.coefficients.leftCols(t).transpose();
  model.residual_norms = solution.residuals.head(t) * lengths.head(t);
  if (model.has_intercept || fits_as_well(solution.residuals[t], 0, solution.rounding[t])) {
    model.constant_norms = Rounding(totals, spreads, x.cols(), true).lengths().tail(t);
  }
  set_intercept(model);
  model.report.solver = "gram";
  model.report.condition = design.condition();
}

/// Fits wide moments through their root, which stands in for the centred rows.
void fit_wide(const Moments& moments, Index p, LinearModel& model, Threads& threads) {
  ColMatrix root = moments.root();
  const Array spreads = column_lengths(root);
  if (!model.has_intercept) root = root_about_zero(root, moments.totals());
  fit_wide(WeightedData::derived(root.leftCols(p), threads), root.rightCols(root.cols() - p),
           moments.totals(), spreads, model);
}

/// Fits moments, and refines the fit against the `rows` that they came from if those are at hand.
LinearModel fit_moments(const Moments& moments, Index targets, bool intercept,
                        const WeightedData* rows, Threads& threads) {
  const Index p = moments.cols() - targets;
  LinearModel model = start_model(moments.totals(), p, intercept);
  require_products(moments, targets);
  require_resolution(moments, threads);
  if (is_wide(moments.count(), p)) {
    fit_wide(moments, p, model, threads);
    return model;
  }

  const ColumnBasis basis(moments, targets, intercept, threads);
  model.design = basis.design();
  model.coefficients = basis.basic_solution();
  model.residual_norms = basis.residual_norms();
  model.target_norms = basis.target_norms();
  if (intercept) {
    model.constant_norms = model.target_norms;
  } else if (basis.spans_constant()) {
    const Rounding centred(moments.totals(), column_lengths(moments.root()), p, true);
    model.constant_norms = centred.lengths().tail(targets);
  }
  model.report.condition = basis.condition();
  model.report.solver = moments.report().passes > 1 ? "cholesky_qr" : "cholesky";
  set_intercept(model);
  if (rows && worth_refining(*rows, moments, basis)) {
    for (Index target = 0; target < targets; ++target) {
      if (model.target_norms[target] > 0) refine(*rows, basis, target, model);
    }
    model.report.solver += " -> refinement";
  }
  if (basis.shorten(model)) set_intercept(model);
  return model;
}

}  // namespace

LinearModel fit_least_squares(const DataView& x, const DataView& y,
                              const LeastSquaresOptions& options, Weights weights,
                              std::optional<Moments>* moments) {
  if (x.rows() != y.rows())
    throw InvalidInput(text("X has ", x.rows(), " rows, but y has ", y.rows()));
  if (y.sparse()) throw InvalidInput("y must be dense");
  Threads threads(options);
  const WeightedData joint(x.cols() > 0 ? DataView(x).append(y) : x, weights, threads);
  LinearModel model;
  if (iterates(x, options.solver)) {
    const FirstPass first_pass(joint, Precision::full, ScatterPrecision::none);
    const Moments::Totals totals = totals_of(joint, first_pass);
    model = start_model(totals, x.cols(), options.intercept);
    fit_by_iteration(WeightedData(x, joint, false), y, totals, first_pass.norms, model);
    set_intercept(model);
    if (moments) moments->reset();
  } else if (is_wide(x.rows(), x.cols())) {
    const FirstPass first_pass(joint, Precision::full, ScatterPrecision::none);
    const Moments::Totals totals = totals_of(joint, first_pass);
    model = start_model(totals, x.cols(), options.intercept);
    // A constant column is one whose stride is 0.
    static constexpr double kOne = 1;
    DataView right = y;
    if (!options.intercept) right.append(DenseBlock{&kOne, DType::f64, y.rows(), 1, 0, 0});
    const WeightedData targets(right, joint, false), columns(x, joint, options.intercept);
    Standardisation centring = Standardisation::identity(right.cols());
    centring.shift.head(y.cols()) = model.centre_value;
    centring.offset.head(y.cols()) = model.centre_value_low;
    fit_wide(columns, standardise(targets, centring)->to_dense(), totals, first_pass.norms, model);
    if (moments) moments->reset();
  } else {
    Moments summary = summarise_with_targets(joint, y.cols());
    model = fit_moments(summary, y.cols(), options.intercept, &joint, threads);
    if (moments) *moments = std::move(summary);
  }
  finish_report(model, threads, {});
  return model;
}

LinearModel fit_least_squares(const Moments& moments, Index targets,
                              const LeastSquaresOptions& options) {
  if (options.solver == LeastSquaresSolver::iterative)
    throw InvalidInput("the iterative solver needs all of the rows in memory, in one call of fit");
  Threads threads(options);
  LinearModel model = fit_moments(moments, targets, options.intercept, nullptr, threads);
  finish_report(model, threads, moments.report());
  return model;
}

Design analyse_design(const Moments& moments, const LeastSquaresOptions& options) {
  if (moments.count() < 2) throw too_few_rows(moments.count());
  Threads threads(options);
  require_products(moments);
  require_resolution(moments, threads);
  if (!is_wide(moments.count(), moments.cols())) {
    return ColumnBasis(moments, 0, options.intercept, threads).design();
  }
  LinearModel model;
  model.has_intercept = options.intercept;
  fit_wide(moments, moments.cols(), model, threads);
  return std::move(model.design);
}

}  // namespace pcakit
