// Least-squares residuals in twice the working precision.
#pragma once

#include "input/weighted_data.hpp"
#include "runtime/double_double.hpp"

namespace pcakit {

/// Sums over the rows, where r = y − intercept − x·β.
struct ResidualSums {
  std::vector<DoubleDouble<>> gradient;  ///< Σ w·r·x
  DoubleDouble<> sum;                    ///< Σ w·r
  double squares = 0;                    ///< Σ w·r²
};

/// One pass over the dense data [X | y], as stored: centring would round it.
ResidualSums residual_sums(const WeightedData& data, const std::vector<DoubleDouble<>>& beta,
                           DoubleDouble<> intercept);

}  // namespace pcakit
