#include "gaps/survey.hpp"

#include "moments/summarise.hpp"
#include "runtime/double_double.hpp"

namespace pcakit {
namespace {

enum Total { kCount, kDropped, kWeight, kLogWeight, kUnitTimesWeight, kTotals };
enum Spread { kObservedWeight, kSum, kSquares, kSpreadRows };

/// A variance under this share of the mean square is the rounding of that square.
constexpr double kLeastVariance = 1e-14;

}  // namespace

GapSums ColumnRanges::measure(const GappedView& x, Weights weights, Threads& threads) {
  const Index p = x.values.cols();
  const auto nothing = [=] { return Matrix(Matrix::Constant(kRows, p, -kInfinity)); };
  Matrix all = nothing();
  for_each_marked_row(
      x, Standardisation::identity(p), weights, threads, nothing,
      [](Matrix& table, Index, Range cols, const double* __restrict values) {
        const auto row = [&](Row r) { return &table(r, cols.begin); };
        double* __restrict low = row(kMinusLowest), * __restrict high = row(kHighest);
        double* __restrict gap = row(kHasGap), * __restrict fraction = row(kHasFraction);
        for (Index j = 0; j < cols.size(); ++j) {  // every comparison with NaN is false
          const double v = values[j], off = std::abs(v - std::nearbyint(v));
          low[j] = -v > low[j] ? -v : low[j];
          high[j] = v > high[j] ? v : high[j];
          gap[j] = v != v ? 1 : gap[j];
          fraction[j] = off > fraction[j] ? off : fraction[j];
        }
      },
      [&](const Matrix& table) { all = all.cwiseMax(table); });
  if (all.maxCoeff() == kInfinity) {  // an index of the gaps throws for the first
    const std::vector<Index> columns = ColumnRanges({{}, {}, all}).columns();
    GappedRows(x, columns, weights, GappedRows::EmptyRows::keep, threads);
  }
  for (const DataView::Strip& strip : x.values.strips()) {
    auto spacing = all.row(kSpacing).segment(strip.first_col, strip.cols);
    for (const DenseBlock& block : strip.blocks)
      spacing = spacing.cwiseMax(epsilon_of(block.dtype));
  }
  return {{}, {}, std::move(all)};
}

std::vector<Index> ColumnRanges::columns() const {
  std::vector<Index> found;
  for (Index j = 0; j < width(); ++j) {
    if (table_(kHighest, j) > -kInfinity || table_(kMinusLowest, j) > -kInfinity)
      found.push_back(j);
  }
  return found;
}

bool ColumnRanges::has_scattered_gaps() const {
  return (table_.row(kHasGap).array() > 0 && table_.row(kHighest).array() > -kInfinity).any();
}

Array ColumnRanges::epsilon() const {
  const Array spacing = table_.row(kSpacing).transpose();
  const Array fraction = table_.row(kHasFraction).transpose();
  return (fraction <= 0 && highest().max(-lowest()) * spacing <= 2).select(0.0, spacing);
}

Matrix row_totals(const GappedRows& rows, Index width) {
  const WeightTotals& t = rows.totals();
  Matrix totals = Matrix::Zero(1, std::max<Index>(width, kTotals));
  totals.leftCols(kTotals) << double(t.count), double(rows.dropped()), t.sum, t.log_sum,
      t.unit * t.sum;
  return totals;
}

Moments::Totals totals_in(const GapSums& sums) {
  const auto t = sums.overall.row(0);
  Moments::Totals totals{Index(t[kCount]), Index(t[kDropped]), t[kWeight], t[kLogWeight], {}, {}};
  if (totals.count > 0) totals.unit_weight = std::min(t[kUnitTimesWeight] / t[kWeight], 1.0);
  return totals;
}

GapSums measure_spread(const GappedRows& rows, const Imputer& model, Threads& threads) {
  const auto nothing = [&] { return Matrix(Matrix::Zero(kSpreadRows, rows.cols())); };
  Matrix all = nothing();
  for_each_marked_row(
      rows.view(), standardisation_of(model), rows.weights(), threads, nothing,
      [&](Matrix& table, Index i, Range cols, const double* __restrict values) {
        const auto row = [&](Spread r) { return &table(r, cols.begin); };
        double* __restrict weight = row(kObservedWeight), * __restrict sum = row(kSum);
        double* __restrict squares = row(kSquares);
        const double w = rows.weight(i);
        for (Index j = 0; j < cols.size(); ++j) {
          const bool observed = values[j] == values[j];
          const double z = observed ? values[j] : 0;
          weight[j] += observed ? w : 0, sum[j] += w * z, squares[j] += w * z * z;
        }
      },
      [&](Matrix& table) { drain(table, all); });
  return {std::move(all), row_totals(rows), {}};
}

ObservedColumns::ObservedColumns(const ColumnRanges& ranges, const PassOverBatches& pass)
    : has_gaps(ranges.has_scattered_gaps()) {
  start.width = ranges.width(), start.columns = ranges.columns();
  if (start.columns.empty()) throw InvalidInput("X has no values: every cell is missing");
  // About the middle of its range, and in units of that range, no column's squares can overflow.
  const Array lowest = ranges.lowest()(start.columns);
  const Array range = ranges.highest()(start.columns) - lowest;
  if (!all_finite(range))
    throw InvalidInput("the values are too large: their differences overflow");
  start.origin = lowest + range / 2;
  start.offset = Vector::Zero(range.size());
  start.unit = range.unaryExpr([](double r) { return r > 0 ? 1 / unit_for(r) : 1; });

  const GapSums sums = pass({GapPass::Kind::spread, start, {}});
  totals = totals_in(sums);
  if (totals.count < 2 && totals.weight < 2) throw too_few_rows(totals.count);
  totals.epsilon = ranges.epsilon()(start.columns);
  divisor = variance_divisor(totals.weight, totals.unit_weight);
  weight = sums.by_column.row(kObservedWeight).transpose();
  const Array mean = sums.by_column.row(kSum).transpose().array() / weight;
  const Array squares = sums.by_column.row(kSquares).transpose().array() / weight;
  const Array variance = squares - mean.square(), least = kLeastVariance * squares;
  // Long integers can vary although their extremes round to the same double.
  varies = (range > 0 || variance > least).cast<double>();
  start.offset = mean * start.unit.array();
  const Centre centre = mean_of(start);
  start.origin = centre.high, start.offset = centre.low;
  const Array bessel = weight / (weight - totals.unit_weight).max(weight / 2);
  start.unit = (varies > 0).select(start.unit.array() * (variance.max(least) * bessel).sqrt(), 1.0);
}

Centre mean_of(const Imputer& model) {
  Centre mean{model.origin, model.offset};
  for (Index j = 0; j < mean.high.size(); ++j) {
    const auto sum = exact_sum(model.origin[j], model.offset[j]);
    mean.high[j] = sum.high, mean.low[j] = sum.low;
  }
  return mean;
}

}  // namespace pcakit
