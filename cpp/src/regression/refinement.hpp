// Iterative refinement of a least-squares solution.
#pragma once

#include "input/weighted_data.hpp"
#include "regression/column_basis.hpp"

namespace pcakit {

/// Whether refining would gain digits that the promise needs, or would take no time to speak of.
bool worth_refining(const WeightedData& data, const Moments& moments, const ColumnBasis& basis);

/// Brings one target's basic solution, the value at the centre and the residual norm in `model` to
/// the last digits that the stored numbers determine.
void refine(const WeightedData& data, const ColumnBasis& basis, Index target, LinearModel& model);

}  // namespace pcakit
