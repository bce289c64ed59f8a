// What the first pass tells of data that is read in parts.
#pragma once

#include "pcakit/parts.hpp"
#include "runtime/common.hpp"

namespace pcakit {

/// How much there is of some parts, and how it is stored.
struct PartCensus {
  Index parts = 0;
  Index lines = 0;     ///< The rows, or the columns if the data is cut into those.
  Index across = 0;    ///< The length of a line.
  double entries = 0;  ///< Those that are stored.
  bool sparse = false, float32 = true, bytes = true;
};

struct DataInParts {
  const Parts& parts;
  PartCensus census;
  Moments::Totals totals;  ///< Its mean is 0 if the data is not `centred`.
  Array norms;             ///< The length of each column about that mean.
  bool centred;
};

}  // namespace pcakit
