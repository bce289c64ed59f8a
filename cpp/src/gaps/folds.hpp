// Dealing rows into folds by their values.
#pragma once

#include "pcakit/gaps.hpp"

namespace pcakit {

/// The weights of the rows of one fold, and 0 for the others.
Vector weights_in_fold(const std::vector<std::uint8_t>& folds, Index fold, Weights weights);

}  // namespace pcakit
