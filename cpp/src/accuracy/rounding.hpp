// The one rank rule: how much of the data's spread may be no more than rounding.
//
// Divide each column by the length of its error. The rank is the number of singular values that
// are then above 1. No column's unit affects it, and neither does the order of the columns.
#pragma once

#include "pcakit/moments.hpp"
#include "runtime/common.hpp"

namespace pcakit {

/// The errors in the first columns of some data, from its storage and from our arithmetic.
class Rounding {
 public:
  /// No column is known to a smaller share of its length than this, which an SVD can resolve.
  static constexpr double kResolution = 1e-14;

  /// `spreads` are the lengths of the centred columns, of which the first `p` are decomposed
  /// together: about their means if `centred`, and otherwise about 0. `totals` must outlive this.
  Rounding(const Moments::Totals& totals, Array spreads, Index p, bool centred);

  /// Each column's length, or 0 if it is no longer than its own rounding: a constant column.
  const Array& lengths() const { return lengths_; }

  /// Each of the p columns' error over its length, once `axes` directions are fitted. It is
  /// infinite for a constant column, and only rows of very large weight make it depend on `axes`.
  Array errors(Index axes) const;

  /// The rank, where count(errors) is the number of singular values above those errors. Its last
  /// call gives the result.
  template <class Count>
  Index rank(const Count& count) const {
    for (Index axes = last_axis_;;) {
      const Index found = count(errors(axes)), before = std::max<Index>(found - 1, 0);
      if (before >= axes || rounded_weight(before) == rounded_weight(axes)) return found;
      axes = before;
    }
  }

 private:
  double rounded_weight(Index axes, bool centred) const;
  double rounded_weight(Index axes) const { return rounded_weight(axes, centred_); }
  Array spreads_left(Index axes) const;
  Array stored_error(Index axes) const;

  const Moments::Totals& totals_;
  const Array spreads_;
  const Index p_, last_axis_;
  const bool centred_;
  Array lengths_;
};

/// Whether a solution whose residual has this length fits as well as the least-squares one.
/// `rounding` is what the columns' errors can add to that. All are over the length of the target.
inline bool fits_as_well(double residual, double least, double rounding) {
  constexpr double kLostRSquared = 1e-6;
  return residual <= least + rounding && square(residual) <= square(least) + kLostRSquared;
}

}  // namespace pcakit
