// The pass over a fit's own rows that finds their residuals and leverages.
#include "input/non_finite.hpp"
#include "input/strips.hpp"
#include "matrix/tile_pass.hpp"
#include "pcakit/inference.hpp"
#include "regression/leverage.hpp"

namespace pcakit {
namespace {

/// Rows are taken for those of the fit if their residual norm matches its own to within this share
/// of the norm of y, plus this share of the terms that cancel in a prediction.
constexpr double kMatchOfY = 1e-4, kMatchOfTerms = 1e-14;

/// The sum of the norms of the terms βⱼ·xⱼ, which bounds what cancels in the predictions.
double length_of_terms(const LinearModel& model, Index target) {
  return model.coefficients.row(target).cwiseAbs().dot(model.design.norms);
}

/// Sets the statistics of the weighted residuals, and returns their norm.
double describe(Residuals& r) {
  const auto for_each_residual = [&](const auto& visit) {
    for (Index i = 0; i < r.values.size(); ++i) {
      if (r.weights.size() == 0) {
        visit(r.values[i]);
      } else if (r.weights[i] > 0) {
        visit(r.values[i] * std::sqrt(r.weights[i]));
      }
    }
  };
  double least = kInfinity, greatest = -kInfinity, sum = 0, count = 0;
  for_each_residual([&](double e) {
    least = std::min(least, e), greatest = std::max(greatest, e), sum += e, ++count;
  });
  r.durbin_watson = r.skew = r.kurtosis = kNaN;
  if (!std::isfinite(sum)) return kNaN;
  if (!(least < greatest)) return count > 0 ? std::abs(least) * std::sqrt(count) : 0;

  const double unit = unit_for(std::max(-least, greatest)), mean = sum * unit / count;
  double second = 0, third = 0, fourth = 0, steps = 0;
  std::optional<double> previous;
  for_each_residual([&](double e) {
    const double d = e * unit - mean;
    second += d * d, third += d * d * d, fourth += square(d * d);
    steps += square(d - previous.value_or(d));
    previous = d;
  });
  const double squares = second + count * mean * mean;
  r.durbin_watson = steps / squares;
  r.skew = third / second * std::sqrt(count / second);
  r.kurtosis = fourth / second * (count / second);
  return std::sqrt(squares) / unit;
}

/// The value that y is measured from in Residuals::effects, beyond the model's centre.
double effects_origin(const LinearModel& model, const WeightedData& y) {
  double origin = 0;
  if (model.has_intercept || model.constant_norms.size() == 0) return origin;
  Index row = 0;
  while (!y.uses(row)) ++row;
  y.read_row(row, {0, 1}, &origin);
  return origin;
}

/// Fills in the rest of `r`, which has its target and weights, and `fitted` if there is one.
void measure_residuals(const LinearModel& model, const WeightedData& x, const WeightedData& y,
                       bool with_leverages, Residuals& r, Vector* fitted) {
  constexpr Index kHeight = 256;
  struct Part {
    DesignRows::Cursor cursor;
    ColumnBuffer<double> y;
    std::optional<Leverage::Writer> leverages;
    ColMatrix sums;  // Σ w·y·[line | 1], and Σ w·[line | 1]
  };
  const Index n = x.rows(), p = x.cols(), t = r.target;
  const DesignRows rows(x, model);
  const ColMatrix beta = rows.multiplier(model.coefficients.row(t).transpose(), Array::Zero(1));
  // Both sides are centred first, so that a large mean of y costs no digits.
  const Standardisation centring{Array::Constant(1, model.centre_value[t]),
                                 Array::Constant(1, model.centre_value_low[t]), Array::Ones(1)};
  const TileReader<double> targets(y.view(), centring, false);
  const double origin = effects_origin(model, y);
  const double unit = model.target_norms[t] > 0 ? unit_for(model.target_norms[t]) : 1;

  ColMatrix to_basis, sums = ColMatrix::Zero(p + 1, with_leverages ? 2 : 0);
  std::optional<Leverage> leverage;
  if (with_leverages) {
    to_basis = rows.to_basis(model);
    leverage.emplace(rows, to_basis);
    r.leverages = unwritten<Vector>(n, 1);
  }
  r.values = unwritten<Vector>(n, 1);
  if (fitted) *fitted = unwritten<Vector>(n, 1);

  const auto measure = [&](Part& part, Index i, double centred) {
    const SparseLine<double>& line = part.cursor.read(i);
    const double prediction = rows.dot(line, beta.data()), w = r.weight(i);
    r.values[i] = centred - prediction;
    if (fitted) (*fitted)[i] = prediction + model.centre_value[t];
    if (!leverage) return;
    part.leverages->push(line, i, w);
    rows.add(line, w * ((centred - origin) * unit), &part.sums(0, 0));
    if (!model.has_intercept) rows.add(line, w, &part.sums(0, 1));
  };
  x.threads().monitor.begin_pass();
  for_each_tile(
      x.threads(), Chunks(n, rows.cost() + (leverage ? leverage->cost() : 0), kHeight), kHeight,
      [&] {
        Part part{DesignRows::Cursor(rows), {kHeight, 1}, {}, ColMatrix::Zero(p + 1, sums.cols())};
        if (leverage) part.leverages.emplace(*leverage, r.leverages.data());
        return part;
      },
      [&](Part& part, Range tile, Range) {
        targets.read_columns(tile, {0, 1}, part.y.columns());
        for (Index i = tile.begin; i < tile.end; ++i) {
          if (r.counts(i)) {
            measure(part, i, part.y.columns()[0][i - tile.begin]);
            continue;
          }
          r.values[i] = kNaN;
          if (fitted) (*fitted)[i] = kNaN;
          if (leverage) r.leverages[i] = kNaN;
        }
        if (leverage) part.leverages->flush();
      },
      [&](Part& part) { sums += part.sums, part.sums.setZero(); });

  if (!leverage) return;
  r.effects = to_basis.transpose() * sums.col(0) / unit;
  r.constant_effects = to_basis.transpose() * sums.col(1);
  if (model.has_intercept) r.constant_effects[0] = std::sqrt(model.weight);
}

Residuals checked_residuals(const LinearModel& model, const DataView& x, const DataView& y,
                            bool with_leverages, const ResidualOptions& options, Weights weights,
                            Vector* fitted) {
  require_columns(model, x);
  require_target(model, options.target);
  if (y.sparse() || y.rows() != x.rows() || y.cols() != model.coefficients.rows()) {
    throw InvalidInput(text("y must be dense, with ", x.rows(), " rows and ",
                            model.coefficients.rows(), " columns"));
  }
  Threads threads(options);
  const WeightedData joint(DataView(x).append(y), weights, threads);
  const auto other_rows = [&] {
    return InvalidInput(text("this needs the X, y and weights of the fit, but these ",
                             joint.count(), " rows do not leave the residuals that its ",
                             model.count, " rows did"));
  };
  if (joint.count() != model.count || joint.count() == 0) {
    reject_non_finite(joint);
    throw other_rows();
  }

  Residuals r;
  const Index t = r.target = options.target;
  if (joint.weights()) r.weights = Eigen::Map<const Vector>(joint.weights(), joint.rows());
  measure_residuals(model, WeightedData(x, joint, false),
                    WeightedData(columns_of(y, {t, t + 1}), joint, false),
                    with_leverages && has_inverse(model), r, fitted);
  const double norm = describe(r);
  if (!std::isfinite(norm)) reject_non_finite(joint);
  const double allowed =
      kMatchOfY * model.target_norms[t] + kMatchOfTerms * length_of_terms(model, t);
  if (!(std::abs(norm - model.residual_norms[t]) <= allowed + 1e-300)) throw other_rows();
  return r;
}

}  // namespace

Residuals residuals(const LinearModel& model, const DataView& x, const DataView& y,
                    bool with_leverages, const ResidualOptions& options, Weights weights) {
  return checked_residuals(model, x, y, with_leverages, options, weights, nullptr);
}

double residual_rounding(const LinearModel& model, Index target) {
  require_target(model, target);
  return 4 * kEpsilon * (length_of_terms(model, target) + model.target_norms[target]);
}

// Leaving out a row takes e² / (1 − h) off the residual sum of squares.
Influence influence(const LinearModel& model, const DataView& x, const DataView& y,
                    const ResidualOptions& options, Weights weights) {
  Influence result;
  Residuals r = checked_residuals(model, x, y, true, options, weights, &result.fitted);
  const Index n = x.rows();
  result.studentized = result.cooks = Vector::Constant(n, kNaN);
  if (r.leverages.size() == 0) r.leverages = result.cooks;

  const double norm = model.residual_norms[r.target], tolerance = leverage_tolerance(model);
  const double degrees = double(residual_degrees(model)), fitted = double(model.count) - degrees;
  const bool has_noise = degrees > 0 && norm > residual_rounding(model, r.target);
  for (Index i = 0; has_noise && i < n; ++i) {
    const double h = r.leverages[i], e = r.values[i] * std::sqrt(r.weight(i)) / norm;
    if (!(1 - h >= tolerance)) continue;
    const double share = e * e / (1 - h);
    result.cooks[i] = share * degrees / fitted * h / (1 - h);
    if (degrees > 1) {
      result.studentized[i] =
          std::copysign(std::sqrt(share * (degrees - 1) / std::max(1 - share, 0.0)), e);
    }
  }
  result.residuals = std::move(r.values), result.leverages = std::move(r.leverages);
  return result;
}

}  // namespace pcakit
