// The steps of partial least squares for wide data, from the products of its rows.
#pragma once

#include "components/nipals.hpp"
#include "matrix/standardised_matrix.hpp"

namespace pcakit {

/// nipals() from `gram`, which is A·Aᵀ, and one product with Aᵀ. Nothing unless that finds all k
/// components with the promised digits.
std::optional<PlsSteps> nipals_from_gram(const PlsMatrix& a, const Scatter& gram,
                                         const ColMatrix& y, Index k, Threads& threads);

}  // namespace pcakit
