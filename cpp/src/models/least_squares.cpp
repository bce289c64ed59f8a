#include "pcakit/least_squares.hpp"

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
  if (totals.count < 2) {
    throw InvalidInput(
        text("least squares needs at least 2 rows with a weight above zero, but X has ",
             totals.count, " sample(s) (n_samples=", totals.count, ")"));
  }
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

/// `x` and `y` are centred by the passes if they are data, and taken as they stand if not.
void fit_wide(const Sample& x, const Dense& y, const Moments::Totals& totals, const Array& norms,
              LinearModel& model) {
  model.target_norms = y.colwise().blueNorm();
  solve_wide(x, y, totals, norms, model);
  set_intercept(model);
  model.report.solver = "gram";
}

/// From moments, refined against the `rows` that they came from if those are at hand.
LinearModel fit_moments(const Moments& moments, Index targets, bool intercept, const Sample* rows,
                        Team& team) {
  const Index p = moments.cols() - targets;
  LinearModel model = start_model(moments.totals(), p, intercept);
  if (p > kWidestKeptScatter && moments.root().rows() + 1 < p) {
    Dense root(moments.root().rows() + !intercept, moments.cols());
    root.topRows(moments.root().rows()) = moments.root();
    if (!intercept) root.bottomRows(1) = std::sqrt(model.weight) * moments.mean().transpose();
    fit_wide(Sample::derived(root.leftCols(p), team), root.rightCols(targets), moments.totals(),
             moments.root().leftCols(p).colwise().blueNorm(), model);
    return model;
  }

  const ColumnBasis basis(moments, targets, intercept, team);
  model.design = basis.design();
  model.coefficients = basis.basic_solution().transpose();
  model.residual_norms = basis.residual_norms();
  model.target_norms = basis.target_norms();
  model.report.condition = basis.condition();
  model.report.solver = moments.report().passes > 1 ? "cholesky_qr" : "cholesky";
  set_intercept(model);
  if (rows && worth_refining(*rows, moments, basis)) {
    for (Index target = 0; target < targets; ++target) {
      if (model.target_norms[target] > 0) refine(*rows, basis, target, model);
    }
    model.report.solver += " -> refinement";
  }
  const Matrix shortest = basis.minimum_norm(model.coefficients.transpose()).transpose();
  if (shortest != model.coefficients) {
    model.coefficients = shortest;
    set_intercept(model);
  }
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
  if (x.cols() > kWidestKeptScatter && x.rows() < x.cols()) {
    const Survey survey(joint, Precision::full, Products::none);
    const Moments::Totals totals = totals_of(joint, survey);
    model = start_model(totals, x.cols(), options.intercept);
    const Sample targets(y, joint, false), columns(x, joint, options.intercept);
    const Dense centred =
        make_operand(targets, {model.centre_value, model.centre_value_low, Array::Ones(y.cols())})
            ->to_dense();
    fit_wide(columns, centred, totals, survey.norms.head(x.cols()), model);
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
  if (moments.count() < 2) {
    throw InvalidInput(text("at least 2 rows are needed, but X has ", moments.count()));
  }
  Team team(options);
  return ColumnBasis(moments, 0, options.intercept, team).design();
}

}  // namespace pcakit
