// Finding NaN and infinity. Passes notice them for free in their sums; these scans say where.
#pragma once

#include "input/weighted_data.hpp"

namespace pcakit {

/// Throws NonFinite for the first NaN or infinity in a row that is used, if there is one.
void reject_non_finite(const WeightedData& data);

/// Sets marks[row] to NaN for each row with a NaN. Throws NonFinite for the first infinity.
void mark_missing(const WeightedData& data, double* marks);

}  // namespace pcakit
