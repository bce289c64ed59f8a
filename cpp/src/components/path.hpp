// What every regression on components starts from.
#pragma once

#include "pcakit/regression_path.hpp"

namespace pcakit {

/// The path of k null components, for rows whose first p columns are X and whose others are Y.
RegressionPath start_path(const Moments::Totals& totals, Index p, Index k);

}  // namespace pcakit
