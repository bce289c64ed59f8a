// How much of the data's spread may be no more than the rounding with which it was stored.
#pragma once

#include <optional>

#include "pcakit/moments.hpp"
#include "runtime/common.hpp"

namespace pcakit {

/// Totals::heaviest for p columns, of these weights and a further `rest`.
Vector heaviest_of(const Eigen::Ref<const Array>& weights, double rest, Index p);

/// Totals::heaviest of two sets of rows together.
Vector heaviest_of(const Moments::Totals& a, const Moments::Totals& b);

/// What has been taken out of the data before its next axis is looked at.
struct Fitted {
  bool mean;
  Index axes;
  /// Σ uᵢ²·wᵢ, if the next axis is known as a combination u of the weighted rows.
  std::optional<double> row_weight{};
};

/// The weight of the rows whose rounding is then left. A fit goes through rows that outweigh all
/// the others, so their rounding counts little more than the rest's.
double rounded_weight(const Moments::Totals& totals, const Fitted& fitted);

/// The error that is then left in the first columns, which have these centred lengths.
struct InputRounding {
  InputRounding(const Moments::Totals& totals, const Array& norms, const Fitted& fitted);

  Array lengths;  ///< Of each column's error.
  /// How much of it can line up with that of all other columns, which is what an axis of wide data
  /// seeks out.
  Array aligned;
};

}  // namespace pcakit
