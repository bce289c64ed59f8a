// The first two passes: which columns have values, and the mean and spread of those values.
#pragma once

#include "gaps/gapped_rows.hpp"

namespace pcakit {

/// The extremes of each column's values, from a pass of Kind::range.
class ColumnRanges {
 public:
  /// Throws NonFinite for an infinity.
  static GapSums measure(const GappedView& x, Weights weights, Threads& threads);

  explicit ColumnRanges(GapSums sums) : table_(std::move(sums.maxima)) {}

  Index width() const { return table_.cols(); }
  /// The columns that have a value.
  std::vector<Index> columns() const;
  /// Whether any of those has a gap too.
  bool has_scattered_gaps() const;

  Array lowest() const { return -table_.row(kMinusLowest).transpose(); }
  Array highest() const { return table_.row(kHighest).transpose(); }
  /// As Moments::Totals::epsilon.
  Array epsilon() const;

 private:
  enum Row { kMinusLowest, kHighest, kHasGap, kHasFraction, kSpacing, kRows };
  Matrix table_;
};

/// The first row of GapSums::overall, in every pass after the range.
Matrix row_totals(const GappedRows& rows, Index width = 0);
/// The totals of those rows, without anything about their columns.
Moments::Totals totals_in(const GapSums& sums);

/// A pass of Kind::spread.
GapSums measure_spread(const GappedRows& rows, const Imputer& model, Threads& threads);

/// What is known of the q columns that have values before any gap is filled.
struct ObservedColumns {
  /// Takes a pass of Kind::spread. Throws InvalidInput if there are too few rows.
  ObservedColumns(const ColumnRanges& ranges, const PassOverBatches& pass);

  Index size() const { return weight.size(); }
  /// The mean, over the columns, of the share of the weight that is observed.
  double observed_share() const {
    return has_gaps ? std::min(weight.mean() / totals.weight, 1.0) : 1;
  }

  Imputer start;           ///< The values' means, with their standard deviations as units.
  Array varies;            ///< 1, or 0 for a constant column, whose unit is 1.
  Array weight;            ///< Of the rows in which each column has a value.
  Moments::Totals totals;  ///< Without the mean.
  double divisor;          ///< Of variances.
  bool has_gaps;
};

/// origin + offset, as the nearest doubles and their errors.
Centre mean_of(const Imputer& model);

}  // namespace pcakit
