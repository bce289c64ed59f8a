// Choosing the number of components from the whole spectrum.
#pragma once

#include "linalg/eigenpairs.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

// `values` are the eigenvalues above zero, descending and in any one unit, of data with `samples`
// rows. `columns` counts those that are not constant.

Index minka_rank(const Array& values, double samples, Index columns);

Index gavish_donoho_rank(const Array& values, double samples, Index columns);

/// `diagonal` holds each column's variance, in the unit of the eigenvalues.
Index horn_rank(const Array& values, double samples, const Array& diagonal, bool scaled,
                Random& random, Threads& threads);

}  // namespace pcakit
