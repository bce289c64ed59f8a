// The standardised columns of a factor, as a map from its levels.
#pragma once

#include "input/codes.hpp"
#include "input/standardisation.hpp"
#include "runtime/double_double.hpp"

namespace pcakit {

/// Those columns are √w·E·C, where E has a 1 in each row's slot. Column j of C is on[j] in slot j,
/// NaN in that of the gaps, and off[j] in all others.
///
/// So a pass needs only sums by slot, or a table with a row for each. Centring a column before or
/// after that loses the same digits, even if its level has nearly all of the rows.
struct Contrast {
  Contrast(const DataView::Strip& strip, const Standardisation& s, Index first_slot)
      : codes(strip.blocks.front()),
        cols{strip.first_col, strip.first_col + strip.cols},
        slots{first_slot, first_slot + slot_count(codes)},
        on(strip.cols),
        off(strip.cols) {
    for (Index j = 0; j < strip.cols; ++j)
      on[j] = s(cols.begin + j, 1.0), off[j] = s(cols.begin + j, 0.0);
  }

  /// C·v
  Array times(const Array& v) const {
    Array terms = Array::Zero(slots.size());
    terms.head(cols.size()) = off * v;
    Array result = sums_of_others(terms);
    result.head(cols.size()) += on * v;
    result[gap_slot(codes)] = kNaN;
    return result;
  }

  /// Cᵀ·x, in which the gaps count only if x has something there.
  Array transposed_times(const Array& x) const {
    const double gaps = x[gap_slot(codes)] == 0 ? 0 : kNaN;
    return on * x.head(cols.size()) + off * sums_of_others(x).head(cols.size()) + gaps;
  }

  /// The sum of all entries but each in turn, which is accurate even if that one is most of it.
  static Array sums_of_others(const Array& x) {
    DoubleDouble<> total;
    for (const double term : x) total.add(term);
    return (total.high - x) + total.low;
  }

  const DenseBlock& codes;
  Range cols;   ///< In the view.
  Range slots;  ///< Among those of all factors.
  Array on, off;
};

}  // namespace pcakit
