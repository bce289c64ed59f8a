// The columns are scaled to length 1, without which rare words or levels take many times as many
// steps. That changes which solution is the shortest, so any dependent columns are then found, and
// their part in the null space is taken out in the data's own units.
#include "regression/iterative_least_squares.hpp"

#include "input/strips.hpp"
#include "matrix/standardised_matrix.hpp"
#include "regression/conjugate_gradients.hpp"
#include "regression/null_space.hpp"
#include "runtime/random.hpp"

namespace pcakit {
namespace {

/// The rounding of float32 columns, as it shows in a gradient. Going below it would fit that noise.
constexpr double kFloatGradient = 1e-8;
/// A column is dependent if this much is left of its entry in a random vector of variance 1. That
/// is far above the error of the iteration, and far below the 1 / √n of a level with one row.
constexpr double kLeastNullEntry = 1e-6;
/// Columns that span the constant leave residuals whose mean is under this share of y's size.
constexpr double kLargestMeanResidual = 1e-6;

void set_lane(Pairs& pairs, int lane, const Array& values) {
  for (Index i = 0; i < values.size(); ++i) pairs[i][lane] = values[i];
}

Array lane_of(const Pairs& pairs, int lane) {
  Array values(Index(pairs.size()));
  for (Index i = 0; i < values.size(); ++i) values[i] = pairs[i][lane];
  return values;
}

std::vector<Index> positions_where(const Eigen::ArrayX<bool>& chosen) {
  std::vector<Index> positions;
  for (Index j = 0; j < chosen.size(); ++j) {
    if (chosen[j]) positions.push_back(j);
  }
  return positions;
}

/// The columns that vary, scaled to length 1, and the problems that are solved on them.
class ScaledProblems {
 public:
  ScaledProblems(const DesignRows& rows, const WeightedData& x, const Array& norms, double rounding)
      : columns(positions_where(norms > 0)),
        lengths(norms(columns)),
        packed_(rows, x, columns, lengths.inverse()),
        solver_(packed_, rounding) {}

  struct Fit {
    double residual, residual_sum, gradient;
  };

  /// Improves each column t of `solutions` for the weighted target(t), which is empty for zero.
  template <class Target>
  std::vector<Fit> improve(Eigen::Ref<ColMatrix> solutions, const Target& target) {
    std::vector<Fit> fits;
    for (const Range two : Tiling{{0, solutions.cols()}, 2}) {
      Pairs x(packed_.cols()), y(packed_.rows());
      for (int lane = 0; lane < two.size(); ++lane) {
        set_lane(x, lane, solutions.col(two.begin + lane));
        set_lane(y, lane, target(two.begin + lane));
      }
      const ConjugateGradients::Result result = solver_.minimise(y, x);
      if (!result.converged) {
        throw NotConverged(text("least squares did not converge in ", solver_.steps(),
                                " steps, as some columns nearly ",
                                "depend on others. Leave out rare or redundant columns, or use the "
                                "direct solver or PCR"));
      }
      for (int lane = 0; lane < two.size(); ++lane) {
        solutions.col(two.begin + lane) = lane_of(x, lane);
        fits.push_back({result.residual[lane], result.residual_sum[lane], result.gradient[lane]});
      }
    }
    return fits;
  }

  const std::vector<Index> columns;
  const Array lengths;

 private:
  PackedRows packed_;
  ConjugateGradients solver_;
};

/// Takes out of each scaled solution its part in the null space of the `dependent` columns, which
/// are positions among the scaled ones. If that stops short, the solution is still shorter.
void shorten_solutions(const DesignRows& rows, const WeightedData& x, const ScaledProblems& scaled,
                       const std::vector<Index>& dependent, Eigen::Ref<ColMatrix> solutions) {
  std::vector<Index> columns;
  for (const Index at : dependent) columns.push_back(scaled.columns[at]);
  const double longest = scaled.lengths(dependent).maxCoeff();
  const Array lengths = scaled.lengths(dependent) / longest;
  PackedRows packed(rows, x, columns, Array::Constant(lengths.size(), 1 / longest));
  ConjugateGradients solver(packed, Rounding::kResolution);
  for (const Range two : Tiling{{0, solutions.cols()}, 2}) {
    Pairs null(packed.cols());
    for (int lane = 0; lane < two.size(); ++lane)
      set_lane(null, lane, solutions.col(two.begin + lane)(dependent).array() / lengths);
    solver.minimise({}, null);
    for (int lane = 0; lane < two.size(); ++lane) {
      const Array part = lane_of(null, lane) * lengths;
      if (part.allFinite()) solutions.col(two.begin + lane)(dependent) -= part.matrix();
    }
  }
}

}  // namespace

void fit_by_iteration(const WeightedData& x, const DataView& y, const Moments::Totals& totals,
                      const Array& spreads, LinearModel& model) {
  const Index n = x.rows(), p = x.cols(), targets = y.cols();
  const Rounding rounding(totals, spreads, p, model.has_intercept);
  Design& design = model.design;
  design.norms = rounding.lengths().head(p);
  design.inverse_root = Matrix(p, 0);
  model.target_norms = rounding.lengths().tail(targets);

  const DesignRows rows(x, model);
  const bool in_floats = x.view().is_float32() && totals.epsilon.head(p).maxCoeff() > 0;
  ScaledProblems scaled(rows, x, design.norms, in_floats ? kFloatGradient : Rounding::kResolution);
  const auto target = [&](Index t) -> Array {
    const WeightedData column(columns_of(y, {t, t + 1}), x, false);
    const Standardisation s{model.centre_value.segment(t, 1), model.centre_value_low.segment(t, 1),
                            reciprocal(model.target_norms.segment(t, 1))};
    return standardise(column, s)->to_dense();
  };

  // What the rows leave of a random vector lies in the null space, and is zero in the columns that
  // take no part in it. It is solved beside the first target.
  ColMatrix solutions = ColMatrix::Zero(scaled.lengths.size(), 1 + targets);
  solutions.col(0) = Random(0).matrix(solutions.rows(), 1);
  auto fits = scaled.improve(solutions, [&](Index t) { return t > 0 ? target(t - 1) : Array(); });
  fits.erase(fits.begin());
  const auto dependent = positions_where(solutions.col(0).array().abs() > kLeastNullEntry);
  ColMatrix null = ColMatrix::Zero(p, dependent.empty() ? 0 : 1);
  for (const Index at : dependent) {
    design.dependent.push_back(scaled.columns[at]);
    null(scaled.columns[at], 0) = solutions(at, 0);
  }
  if (!dependent.empty()) {
    shorten_solutions(rows, x, scaled, dependent, solutions.rightCols(targets));
    fits = scaled.improve(solutions.rightCols(targets), target);
  }
  design.rank = std::min(solutions.rows() - null.cols(), model.count - model.has_intercept);
  describe_null_space(null, rounding.errors(0), totals, model.has_intercept, design);
  design.null_directions = Matrix();  // they serve only intervals

  model.coefficients = Matrix::Zero(targets, p);
  model.residual_norms = Vector(targets);
  bool may_span_constant = true;
  for (Index t = 0; t < targets; ++t) {
    model.coefficients.row(t)(scaled.columns) =
        (solutions.col(1 + t).array() / scaled.lengths * model.target_norms[t]).transpose();
    model.residual_norms[t] = fits[t].residual * model.target_norms[t];
    model.report.residual = std::max(model.report.residual, fits[t].gradient);
    may_span_constant &=
        std::abs(fits[t].residual_sum) <= kLargestMeanResidual * std::sqrt(model.weight);
  }
  const auto spans_constant = [&] {
    Array constant = Array::Ones(n);
    if (x.weights()) constant = Eigen::Map<const Array>(x.weights(), n).sqrt();
    constant /= std::sqrt(model.weight);
    ColMatrix solution = ColMatrix::Zero(solutions.rows(), 1);
    const double left = scaled.improve(solution, [&](Index) { return constant; })[0].residual;
    return left <= kLargestMeanResidual;
  };
  if (model.has_intercept || (may_span_constant && spans_constant()))
    model.constant_norms = Rounding(totals, spreads, p, true).lengths().tail(targets);
  model.report.solver = "conjugate_gradients";
}

}  // namespace pcakit
