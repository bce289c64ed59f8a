// Finding the floating-point columns that hold only whole numbers, and so were never rounded.
#pragma once

#include "input/weighted_data.hpp"

namespace pcakit {

/// Sets epsilon[j] to 0 for each of the `candidates` whose numbers are all whole, and small enough
/// for a type of that spacing to hold every whole number.
void clear_exact_columns(const WeightedData& data, const std::vector<Index>& candidates,
                         Vector& epsilon);

}  // namespace pcakit
