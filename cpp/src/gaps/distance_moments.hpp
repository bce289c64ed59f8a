// How much nearer than complete rows the filled rows lie.
#pragma once

#include "gaps/gapped_rows.hpp"

namespace pcakit {

/// Sets GapDistances::means and variances. `pca` is a model of the imputer's z.
void set_distance_moments(const Pca& pca, const Imputer& model, const GappedRows& rows,
                          GapDistances& distances, Threads& threads);

}  // namespace pcakit
