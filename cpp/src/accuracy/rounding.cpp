#include "accuracy/rounding.hpp"

namespace pcakit {
namespace {

/// A number that was computed from others has been rounded a few times, and not just once.
constexpr double kRoundings = 2;
/// Errors may line up across a row, as when its numbers were divided by their rounded sum. That is
/// allowed for up to this share of a column's spread, so that coarse data keeps its signal.
constexpr double kMostAligned = 1e-4;
/// Extrapolating from heavy rows magnifies the square of their rounding, but seldom more than this.
constexpr double kMagnified = 1e4;
/// Along a weaker direction, coefficients would cancel all but three digits of a prediction.
constexpr double kArithmetic = 3 * Rounding::kResolution;

}  // namespace

Rounding::Rounding(const Moments::Totals& totals, Array spreads, Index p, bool centred)
    : totals_(totals),
      spreads_(std::move(spreads)),
      p_(p),
      last_axis_(std::max<Index>(std::min(p, totals.count - centred) - 1, 0)),
      centred_(centred),
      lengths_(spreads_) {
  for (Index j = 0; !centred && j < lengths_.size(); ++j) {
    lengths_[j] = std::hypot(spreads_[j], std::sqrt(totals.weight) * totals.mean.high[j]);
  }
  lengths_ = (lengths_ > kRoundings * stored_error(last_axis_)).select(lengths_, 0.0);
}

// The weight of the rows whose rounding is left. A fit goes through rows that outweigh all the
// others, one for the mean and one for each axis, so their rounding counts little more than the
// rest's. Centring on one adds its rounding to each other row's.
double Rounding::rounded_weight(Index axes, bool centred) const {
  const Vector& heaviest = totals_.heaviest;
  if (heaviest.size() == 0) return totals_.weight;
  const auto without = [&](Index rows) {
    return heaviest.tail(std::max<Index>(heaviest.size() - rows, 1)).sum();
  };
  const double all = centred ? std::min(totals_.weight, 2 * without(1)) : totals_.weight;
  return std::min(all, kMagnified * without(centred + axes));
}

// The part of each column's spread that may belong to those rows. Heavy rows that lie close
// together understate it, by as much as extrapolating from them magnifies.
Array Rounding::spreads_left(Index axes) const {
  const double left = kMagnified * rounded_weight(axes), before = rounded_weight(0, true);
  return spreads_ * (left < before ? std::sqrt(left / before) : 1);
}

// Storing x moved it by up to ε·|x| / 2, however little of it is left after centring.
Array Rounding::stored_error(Index axes) const {
  const Index cols = spreads_.size();
  const auto half = 0.5 * totals_.epsilon.head(cols).array();
  const auto level = totals_.mean.high.head(cols).array().abs();
  return half * spreads_left(axes) + half * level * std::sqrt(rounded_weight(axes));
}

// Independent errors of length 1 in each of p columns of n rows have a largest singular value of
// 1 + √(p / n). If they line up, it is √p.
Array Rounding::errors(Index axes) const {
  const double p = double(p_), left = rounded_weight(axes);
  double one_row = 1 / double(std::max<Index>(totals_.count, 1));
  if (const Index listed = totals_.heaviest.size() - 1; listed > 0) {
    const Index fitted = left < rounded_weight(0) ? std::min(centred_ + axes, listed - 1) : 0;
    one_row = totals_.heaviest[fitted] < left ? totals_.heaviest[fitted] / left : 1;
  }
  const auto lengths = lengths_.head(p_);
  const Array stored = kRoundings * stored_error(axes).head(p_) / lengths;
  const auto independent = stored * (1 + std::sqrt(p * one_row));
  const Array aligned =
      (stored * std::sqrt(p)).min(kMostAligned * spreads_left(axes).head(p_) / lengths);
  return (lengths > 0).select(independent.max(aligned) + kArithmetic * std::sqrt(p), kInfinity);
}

}  // namespace pcakit
