// Least squares that forms neither a p × p nor an n × n matrix.
#pragma once

#include "accuracy/rounding.hpp"
#include "input/weighted_data.hpp"
#include "pcakit/least_squares.hpp"

namespace pcakit {

/// Completes a model that has its centres and totals, but for its intercept. `spreads` are the
/// centred lengths of the columns of x and then y. Throws NotConverged.
void fit_by_iteration(const WeightedData& x, const DataView& y, const Moments::Totals& totals,
                      const Array& spreads, LinearModel& model);

}  // namespace pcakit
