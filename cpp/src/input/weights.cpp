#include "input/weights.hpp"

#include "runtime/double_double.hpp"

namespace pcakit {
namespace {

/// Running totals in each lane. Σ log w is the log of the product, whose exponent is kept apart.
class LaneTotals {
 public:
  void add(Vec<double> w) {
    sum_.add(w);
    count_ -= w > 0;
    const Integers tiny = (w > 0) & (w < 0x1p-1000);  // these may lack an exponent
    exponent_ -= tiny & 64;
    const Vec<double> factor = tiny ? w * 0x1p64 : w > 0 ? w : Vec<double>{} + 1;
    product_ = take_exponent(product_ * take_exponent(factor));
  }

  WeightTotals total() const {
    Index count = 0, exponent = 0;
    DoubleDouble<> sum;
    double product = 1;
    for (int i = 0; i < kLanes<double>; ++i) {
      sum.add(DoubleDouble<>{sum_.high[i], sum_.low[i]});
      count += count_[i], exponent += exponent_[i], product *= product_[i];
    }
    return {count, sum.value(), std::log(product) + double(exponent) * std::log(2.0)};
  }

 private:
  using Integers = decltype(Vec<double>{} > 0);

  /// Returns the mantissa, from 1 to 2.
  Vec<double> take_exponent(Vec<double> x) {
    const Integers exponent = Integers(Vec<std::uint64_t>(x) >> 52) - 1023;
    exponent_ += exponent;
    return Vec<double>(Vec<std::uint64_t>(x) - (Vec<std::uint64_t>(exponent) << 52));
  }

  DoubleDouble<Vec<double>> sum_;
  Vec<double> product_ = Vec<double>{} + 1;
  Integers count_{}, exponent_{};
};

}  // namespace

WeightTotals total_weights(const double* weights, Index size) {
  const auto is_bad = [](double w) { return !((w >= 0) & (w < kInfinity)); };
  if (any_up_to(size, [=](Index i) { return is_bad(weights[i]); })) {
    const double* bad = std::find_if(weights, weights + size, is_bad);
    throw InvalidInput(text("weights must be finite and not negative, but row ", bad - weights,
                            " has weight ", std::isnan(*bad) ? "NaN" : text(*bad)));
  }
  constexpr Index W = kLanes<double>;
  LaneTotals lanes;
  for (Index i = 0; i + W <= size; i += W) lanes.add(load<Vec<double>>(weights + i));
  double last[W] = {};
  std::copy(weights + size / W * W, weights + size, last);
  lanes.add(load<Vec<double>>(last));
  WeightTotals totals = lanes.total();
  if (!std::isfinite(totals.sum)) throw InvalidInput("the sum of the weights overflows");
  if (any_up_to(size, [=](Index i) { return (weights[i] > 0) & (weights[i] < 1); })) {
    const Eigen::Map<const Array> w(weights, size);
    totals.unit = std::min((w / totals.sum * w.min(1.0)).sum(), 1.0);
  }
  return totals;
}

InvalidInput too_few_rows(Index count) {
  return InvalidInput(text(
      "at least 2 rows that are complete and have a weight above zero are needed, but there are ",
      count));
}

double variance_divisor(double weight, double unit_weight) {
  constexpr double kLeastShare = 1e-7;  // under this, the subtraction leaves too few digits
  if (!(weight - unit_weight > kLeastShare * weight)) {
    throw InvalidInput(
        "a variance needs at least 2 rows, but there is none, or one has nearly all of the weight");
  }
  return weight - unit_weight;
}

double effective_rows(double weight, double unit_weight) {
  const double rows = weight / unit_weight;
  return std::abs(rows - std::round(rows)) < 1e-12 * rows ? std::round(rows) : rows;
}

}  // namespace pcakit
