// Compiled with -ffp-contract=off, for DoubleDouble::add_product.
#include "regression/refinement.hpp"

#include "regression/residuals.hpp"

namespace pcakit {
namespace {

/// Past this variance inflation factor, unrefined coefficients have under 12 digits.
constexpr double kLosesDigits = 1e4;
/// Refinement ends after a step of kSettled of y, unless the inflation is past kOneStepSuffices,
/// where steps gain few digits, or the step lowered the sum of squares by over kSmallGain of it.
constexpr double kSettled = 1e-13, kOneStepSuffices = 1e12, kSmallGain = 1e-4;
constexpr int kMostPasses = 10;

}  // namespace

bool worth_refining(const WeightedData& data, const Moments& moments, const ColumnBasis& basis) {
  const double cells = double(data.rows()) * double(data.cols()) * double(basis.targets());
  // Each target takes passes of its own, so many long ones stay as Householder QR would leave them.
  if (moments.totals().targets > 0 && cells > kMostRefinedCells) return false;
  if (cells > kAlwaysRefinedCells && !(basis.largest_inflation() > kLosesDigits)) return false;
  // A rare baseline inflates every level of its factor, and the pass would read them all.
  if (cells > kMostRefinedCells && is_mostly_levels(data.view())) return false;
  // The pass squares raw doubles, which rules out integers past 2⁵³ and extreme units.
  if (data.view().sparse()) return false;
  const std::vector<DType> types = data.dtypes();
  for (Index j = 0; j < data.cols(); ++j) {
    const double size = std::abs(moments.mean()[j]) + moments.root().col(j).cwiseAbs().sum();
    const bool integer = types[j] < DType::f16;
    if (types[j] == DType::extended || size > (integer ? 0x1p53 : 1e100) ||
        (size > 0 && size < 1e-100))
      return false;
  }
  return true;
}

void refine(const WeightedData& data, const ColumnBasis& basis, Index target, LinearModel& model) {
  const Index p = model.coefficients.cols();
  DataView view = columns_of(data.view(), {0, p});
  view.append(columns_of(data.view(), {p + target, p + target + 1}));
  const WeightedData columns(std::move(view), data, false);
  const auto centre = [&](Index j) {
    return DoubleDouble<>{model.centre.high[j], model.centre.low[j]};
  };
  std::vector<DoubleDouble<>> beta(p);
  DoubleDouble<> intercept{model.centre_value[target]};
  for (Index j = 0; j < p; ++j) {
    beta[j].high = model.coefficients(target, j);
    intercept.add_product(-beta[j].high, centre(j));
  }

  // The corrected semi-normal equations (Björck): RᵀR·step = Xᵀ·r, with X centred.
  const Array norms = model.design.norms;
  double previous = kInfinity, least = kInfinity;
  std::pair best(beta, intercept);
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const ResidualSums sums = residual_sums(columns, beta, intercept);
    // Near the limit of the rank a step can do harm, and is then taken back.
    if (sums.squares > least * (1 + 1e-12)) {
      std::tie(beta, intercept) = best;
      model.residual_norms[target] = std::sqrt(least);
      break;
    }
    least = sums.squares, best = {beta, intercept};
    ColMatrix gradient(p, 1);
    for (Index j = 0; j < p; ++j) {
      DoubleDouble<> centred = sums.gradient[j];
      centred.add_product(-centre(j).high, sums.sum);
      centred.add_product(-centre(j).low, sums.sum);
      gradient(j) = centred.value();
    }
    const Array step = basis.solve_normal(gradient);
    const double level = model.has_intercept ? sums.sum.value() / model.weight : 0;
    // The step lowers the sum of squares by this much.
    const double gain = (step * gradient.array()).sum() + level * sums.sum.value();
    if (!(gain < previous / 4)) break;
    previous = gain;

    intercept.add(level);
    bool settled = true;
    for (Index j = 0; j < p; ++j) {
      beta[j].add(step[j]);
      intercept.add_product(-step[j], centre(j));
      settled &= std::abs(step[j]) * norms[j] <= kSettled * model.target_norms[target];
    }
    model.residual_norms[target] = std::sqrt(std::max(sums.squares - gain, 0.0));
    if (settled && basis.largest_inflation() < kOneStepSuffices &&
        gain <= kSmallGain * sums.squares)
      break;
  }

  DoubleDouble<> at_centre = intercept;
  for (Index j = 0; j < p; ++j) {
    model.coefficients(target, j) = beta[j].value();
    at_centre.add_product(centre(j).high, beta[j]);
    at_centre.add_product(centre(j).low, beta[j]);
  }
  model.intercept[target] = intercept.value();
  const auto value = exact_sum(at_centre.high, at_centre.low);
  model.centre_value[target] = value.high, model.centre_value_low[target] = value.low;
}

}  // namespace pcakit
