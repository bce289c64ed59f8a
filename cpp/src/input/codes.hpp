// Factors, which a view holds as one code for each row.
#pragma once

#include "input/number.hpp"
#include "runtime/range.hpp"
#include "runtime/tuning.hpp"

namespace pcakit {

/// Where a row of a factor belongs. It is the number of the column that holds its 1, or one of the
/// two after the last column: first that of the rows with only zeros, and then that of the gaps.
using Slot = std::uint32_t;

inline Index slot_count(const DenseBlock& factor) { return factor.cols + 2; }
inline Slot gap_slot(const DenseBlock& factor) { return Slot(factor.cols + 1); }

/// Writes the slots of `count` rows, the first of which has its code at `first`.
void read_slots(const DenseBlock& factor, const char* first, Index count, Slot* slots);

inline void read_slots(const DenseBlock& factor, Range rows, Slot* slots) {
  const char* first = static_cast<const char*>(factor.data) + rows.begin * factor.row_stride;
  read_slots(factor, first, rows.size(), slots);
}

/// The number in a column of a factor, for a row in this slot.
inline float indicator(Slot slot, Slot column, Slot gap) {
  return slot == gap ? std::numeric_limits<float>::quiet_NaN() : float(slot == column);
}

/// Whether a strip is a factor of so many levels that products should come from its codes.
inline bool is_long_factor(const DataView::Strip& strip) {
  return strip.cols >= kFewestLevelsForCodes && strip.blocks.size() == 1 &&
         strip.blocks[0].first_level;
}

inline bool has_long_factor(const DataView& view) {
  return std::any_of(view.strips().begin(), view.strips().end(), is_long_factor);
}

/// A view's long factors, and its other strips. Beside a sparse block, no factor counts as long.
struct SplitView {
  /// The view must outlive this.
  explicit SplitView(const DataView& view);

  std::vector<const DataView::Strip*> factors;
  DataView dense;
  std::vector<Index> dense_cols;  ///< Where those are in the view.
};

/// How many numbers a pass reads in each row of a view that is not sparse.
inline Index numbers_in_row(const DataView& view) {
  Index count = 0;
  for (const DataView::Strip& strip : view.strips())
    count += is_long_factor(strip) ? 1 : strip.cols;
  return count;
}

/// Whether nearly all columns are levels of long factors, so that the view is in effect sparse.
inline bool is_mostly_levels(const DataView& view) {
  return !view.sparse() && 8 * numbers_in_row(view) < view.cols();
}

}  // namespace pcakit
