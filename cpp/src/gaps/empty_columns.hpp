// Columns that have no values are left out of a fit, and put back as constant ones.
#pragma once

#include "pcakit/gaps.hpp"

namespace pcakit {

/// As with_empty_columns() of a PCA.
Moments with_empty_columns(const Moments& moments, const std::vector<Index>& columns, Index width);

}  // namespace pcakit
