// From rows to their moments, and what fits need of those.
#pragma once

#include "matrix/first_pass.hpp"
#include "pcakit/moments.hpp"

namespace pcakit {

/// Takes one pass, unless some columns nearly depend on others.
Moments summarise(const WeightedData& data);

/// What Moments holds besides its root. Whole numbers count as exact unless the first pass itself
/// rounded to floats.
Moments::Totals totals_of(const WeightedData& data, const FirstPass& first_pass);

/// The totals of the columns of X followed by those of Y, for the same rows.
Moments::Totals side_by_side(Moments::Totals x, const Moments::Totals& y);

/// The relative spacing of the numbers of a type; 0 for integers.
double epsilon_of(DType type);

/// Totals::heaviest of two sets of rows together.
Vector heaviest_of(const Moments::Totals& a, const Moments::Totals& b);

/// From a root of the centred scatter, one of the scatter about 0, with a column of ones appended.
/// The scatter gains W·μ·μᵀ, which is one more row. It goes on top, so a triangle stays one.
ColMatrix root_about_zero(const MatrixRef& root, const Moments::Totals& totals);

/// The error for a fit that needs more of some moments than their Totals::resolution allows.
InvalidInput beyond_resolution();

}  // namespace pcakit
