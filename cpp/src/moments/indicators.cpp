// Indicators of levels that the moments have no column for.
#include "moments/targets.hpp"
#include "runtime/double_double.hpp"

namespace pcakit {

Moments Moments::with_indicators(const std::vector<Indicator>& indicators) const {
  const Index added = Index(indicators.size());
  const auto widened = [=](const Vector& v) {
    Vector longer = Vector::Zero(added + v.size());
    longer.tail(v.size()) = v;
    return longer;
  };
  Totals totals = totals_;
  totals.mean = {widened(totals_.mean.high), widened(totals_.mean.low)};
  totals.epsilon = widened(totals_.epsilon);
  if (totals_.resolution.size() > 0) totals.resolution = widened(totals_.resolution);
  Matrix wider(root().rows(), added + cols());
  wider.rightCols(cols()) = root();

  for (Index i = 0; i < added; ++i) {
    const auto [first, count, none] = indicators[i];
    if (first < 0 || count < 0 || count > cols() - totals_.targets - first)
      throw InvalidInput(text("there are no ", count, " indicators from column ", first));
    const double sign = none ? -1 : 1;
    const auto levels = root().middleCols(first, count);
    wider.col(i) = sign * levels.rowwise().sum();
    DoubleDouble<> share{none ? 1.0 : 0.0};
    for (Index j = first; j < first + count; ++j)
      share.add(DoubleDouble<>{sign * totals_.mean.high[j], sign * totals_.mean.low[j]});
    share = exact_sum(share.high, share.low);
    totals.mean.high[i] = share.high, totals.mean.low[i] = share.low;
    // A rare level is a small difference of long columns, and the rank rule must know their errors.
    const Array errors = totals_.epsilon.segment(first, count).array() + kEpsilon;
    const double error = (errors * levels.colwise().norm().transpose().array()).sum();
    if (const double length = wider.col(i).norm(); length > 0) totals.epsilon[i] = error / length;
    if (totals_.resolution.size() > 0)
      totals.resolution[i] = totals_.resolution.segment(first, count).sum();
  }
  return {std::move(totals), wider, report_};
}

}  // namespace pcakit
