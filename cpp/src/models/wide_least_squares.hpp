// Least squares with more columns than rows, which never forms a p × p matrix.
#pragma once

#include "passes/survey.hpp"
#include "pcakit/least_squares.hpp"

namespace pcakit {

/// Sets the coefficients, the design and both norms in `model` to those of the minimum-norm fit of
/// `y` on `x`. `y` is centred and weighted as `x` will be, and `totals` and the centred `norms`
/// are those of the data that `x` stands for.
void solve_wide(const Sample& x, const Dense& y, const Moments::Totals& totals, const Array& norms,
                LinearModel& model);

}  // namespace pcakit
