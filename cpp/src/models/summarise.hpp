// From rows to their moments.
#pragma once

#include "data/sample.hpp"
#include "pcakit/moments.hpp"

namespace pcakit {

/// One pass, unless some columns nearly depend on others.
Moments summarise(const Sample& sample);

}  // namespace pcakit
