// From rows to their moments.
#pragma once

#include "data/sample.hpp"
#include "pcakit/moments.hpp"

namespace pcakit {

/// One pass, unless some columns nearly depend on others.
Moments summarise(const Sample& sample);

/// Thrown for a fit that needs more of some moments than their Totals::resolution allows.
inline InvalidInput beyond_resolution() {
  return InvalidInput(
      "these moments come from a PCA that did not need the data's smallest directions, and so did "
      "not measure them. Fit all of the rows again, or gather them as Moments from the start");
}

}  // namespace pcakit
