// Cuppen's divide-and-conquer eigensolver for symmetric tridiagonal matrices.
#pragma once

#include "linalg/eigenpairs.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

/// Every eigenvalue, and the vectors of the `count` largest.
Eigenpairs tridiagonal_eigenpairs(Array diagonal, const Array& subdiagonal, Index count,
                                  Threads& threads);

}  // namespace pcakit
