// Moments for regression, in time and memory that are linear in the number of targets.
//
// Least squares never needs the product of two targets. With X = Q·R, the root
//
//     R   QᵀY
//     0   the length of each target's residual
//
// has every other product right, and so has a stack of such roots.
#pragma once

#include "input/weighted_data.hpp"
#include "pcakit/moments.hpp"

namespace pcakit {

/// The moments of data whose last `targets` columns are only to be regressed on the others. They
/// have Totals::targets set if the targets are dense, and many enough for that to pay.
Moments summarise_with_targets(const WeightedData& data, Index targets);

/// The triangular root above, of the rows as they are.
Matrix factor_with_targets(const DataView& rows, Index targets, Threads& threads);

/// Throws InvalidInput if the moments lack products among any but their last `targets` columns.
void require_products(const Moments& moments, Index targets = 0);

}  // namespace pcakit
