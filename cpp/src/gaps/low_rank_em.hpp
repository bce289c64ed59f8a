// EM for the mean and a covariance of rank k plus noise, where a p × p matrix would be too large.
#pragma once

#include "gaps/survey.hpp"

namespace pcakit {

/// The PCA of the columns that have values, with its imputer. Throws NotConverged.
Pca fit_low_rank(const ObservedColumns& observed, const PassOverBatches& pass,
                 const GapOptions& options, Threads& threads);

}  // namespace pcakit
