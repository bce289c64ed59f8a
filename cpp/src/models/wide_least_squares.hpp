// Least squares with more columns than rows, which never forms a p × p matrix.
#pragma once

#include "data/rounding.hpp"
#include "passes/survey.hpp"
#include "pcakit/least_squares.hpp"

namespace pcakit {

/// Sets the coefficients, the design and both norms in `model` to those of the minimum-norm fit of
/// `y` on `x`. `y` is centred and weighted as `x` will be, and `rounding` is that of `x`.
void solve_wide(const Sample& x, const Dense& y, const InputRounding& rounding, LinearModel& model);

}  // namespace pcakit
