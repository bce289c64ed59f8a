// The components whose spread is above zero, but no more than the data's own rounding.
#pragma once

#include "pca/decomposition.hpp"
#include "pcakit/moments.hpp"

namespace pcakit {

/// Lists those among the first k, in ascending order. Replaces `found` if long columns hid real
/// components from it. Returns nothing if sums in floats are too rough to tell.
std::optional<std::vector<Index>> find_null_components(Covariance& c, Decomposition& found, Index k,
                                                       const Moments::Totals& totals, bool scaled,
                                                       bool centred);

}  // namespace pcakit
