// The Gram matrix of bool and 8-bit integers, from exact products.
#pragma once

#include "matrix/standardised_matrix.hpp"

namespace pcakit {

/// The Gram matrix of the centred bytes, times unit². The rows must have no weights.
Scatter gram_of_bytes(const WeightedData& data, const Standardisation& centred, double unit);

}  // namespace pcakit
