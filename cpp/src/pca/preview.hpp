// A look at a few of the rows, to foresee which shortcuts the guard would refuse.
#pragma once

#include "input/weighted_data.hpp"
#include "pca/plan.hpp"

namespace pcakit {

/// Whether the rows that `count` components need are a small part of a long job.
bool suits_preview(const Shape& shape, Index count);

/// Takes the 16-bit sketch out of the plan, and floats too, if they are likely to be refused. That
/// saves up to 45% of a fit of float32 data with a steep spectrum. It decides nothing but speed.
void drop_doomed_shortcuts(const WeightedData& data, const Scaling& scaling, const Request& request,
                           Plan& plan);

}  // namespace pcakit
