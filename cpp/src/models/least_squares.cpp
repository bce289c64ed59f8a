#include "pcakit/least_squares.hpp"

#include "data/rounding.hpp"
#include "models/refinement.hpp"
#include "models/summarise.hpp"
#include "models/wide_least_squares.hpp"
#include "passes/survey.hpp"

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

void finish_report(LinearModel& model, const Team& team, const Report& earlier) {
  model.report.passes = std::max(team.report().passes, earlier.passes);
  model.report.threads = std::max(team.report().threads, earlier.threads);
  model.report.instruction_set = instruction_set();
}

/// Whether so few rows are better solved through their own Gram matrix than through a p × p one.
bool is_wide(Index rows, Index p) { return p > kWidestKeptScatter && rows < p; }

/// Throws unless the moments resolve every direction of their columns.
void require_resolution(const Moments& moments, Team& team) {
  const Vector& resolution = moments.totals().resolution;
  if (resolution.size() == 0) return;
  const Design design = ColumnBasis(moments, 0, true, team).design();
  if (design.rank < (design.norms.array() > 0).count() ||
      (resolution.asDiagonal() * design.inverse_root).norm() > 1) {
    throw beyond_resolution();
  }
}

/// Without an intercept, `y` ends in a constant column. `spreads` are the centred lengths of X and
/// Y.
void fit_wide(const Sample& x, const Dense& y, const Moments::Totals& totals, const Array& spreads,
              LinearModel& model) {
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

/// The same from the root of wide moments, which is centred already.
void fit_wide(const Moments& moments, Index p, LinearModel& model, Team& team) {
  const Index rows = moments.root().rows(), extra = !model.has_intercept;
  Dense root = Dense::Zero(rows + extra, moments.cols() + extra);
  root.topLeftCorner(rows, moments.cols()) = moments.root();
  const Array spreads = column_lengths(root.leftCols(moments.cols()));
  if (extra) {
    root.row(rows) << moments.mean().transpose(), 1;
    root.row(rows) *= std::sqrt(moments.totals().weight);
  }
  fit_wide(Sample::derived(root.leftCols(p), team), root.rightCols(root.cols() - p),
           moments.totals(), spreads, model);
}

/// From moments, refined against the `rows` that they came from if those are at hand.
LinearModel fit_moments(const Moments& moments, Index targets, bool intercept, const Sample* rows,
                        Team& team) {
  const Index p = moments.cols() - targets;
  LinearModel model = start_model(moments.totals(), p, intercept);
  require_resolution(moments, team);
  if (is_wide(moments.count(), p)) {
    fit_wide(moments, p, model, team);
    return model;
  }

  const ColumnBasis basis(moments, targets, intercept, team);
  model.design = basis.design();
  model.coefficients = basis.basic_solution().transpose();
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
  Team team(options);
  const Sample joint(x.cols() > 0 ? DataView(x).append(y) : x, weights, team);
  LinearModel model;
  if (is_wide(x.rows(), x.cols())) {
    const Survey survey(joint, Precision::full, Products::none);
    const Moments::Totals totals = totals_of(joint, survey);
    model = start_model(totals, x.cols(), options.intercept);
    // A constant column is one whose stride is 0.
    static constexpr double kOne = 1;
    DataView right = y;
    if (!options.intercept) right.append(DenseBlock{&kOne, DType::f64, y.rows(), 1, 0, 0});
    const Sample targets(right, joint, false), columns(x, joint, options.intercept);
    Standardisation centring = Standardisation::identity(right.cols());
    centring.shift.head(y.cols()) = model.centre_value;
    centring.offset.head(y.cols()) = model.centre_value_low;
    fit_wide(columns, make_operand(targets, centring)->to_dense(), totals, survey.norms, model);
    if (moments) moments->reset();
  } else {
    Moments summary = summarise(joint);
    model = fit_moments(summary, y.cols(), options.intercept, &joint, team);
    if (moments) *moments = std::move(summary);
  }
  finish_report(model, team, {});
  return model;
}

LinearModel fit_least_squares(const Moments& moments, Index targets,
                              const LeastSquaresOptions& options) {
  Team team(options);
  LinearModel model = fit_moments(moments, targets, options.intercept, nullptr, team);
  finish_report(model, team, moments.report());
  return model;
}

Design analyse_design(const Moments& moments, const LeastSquaresOptions& options) {
  if (moments.count() < 2) throw too_few_rows(moments.count());
  Team team(options);
  require_resolution(moments, team);
  if (!is_wide(moments.count(), moments.cols())) {
    return ColumnBasis(moments, 0, options.intercept, team).design();
  }
  LinearModel model;
  model.has_intercept = options.intercept;
  fit_wide(moments, moments.cols(), model, team);
  return std::move(model.design);
}

}  // namespace pcakit
