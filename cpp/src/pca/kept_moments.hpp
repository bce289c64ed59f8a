// The moments that a fit hands over, so that more rows can be added to it.
#pragma once

#include "pca/decomposition.hpp"
#include "pcakit/moments.hpp"

namespace pcakit {

/// They come from what the fit has formed, with no further pass where that can be avoided.
Moments kept_moments(Covariance& c, const Decomposition& found, Moments::Totals totals);

/// Throws if moments that another fit handed over do not resolve these axes and eigenvalues.
void require_resolution(const Covariance& c, const Moments::Totals& totals, const ColMatrix& axes,
                        const Array& values);

}  // namespace pcakit
