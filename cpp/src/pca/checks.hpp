// Whether the options of a PCA suit its data.
#pragma once

#include "pcakit/pca.hpp"
#include "runtime/common.hpp"

namespace pcakit {

/// The most components that `count` rows of this total weight can have. Throws InvalidInput for
/// options that do not suit them, and TooLarge if the components would not fit in memory.
Index most_components(const PcaOptions& options, Index count, Index cols, double weight,
                      double unit_weight);

/// How many components to solve for first, of the `most` that there can be.
Index expected_count(const PcaOptions& options, Index most);

/// Throws InvalidInput if a divisor of 0 belongs to a column whose length is not 0.
void check_zero_divisors(const PcaOptions& options, const Array& lengths);

}  // namespace pcakit
