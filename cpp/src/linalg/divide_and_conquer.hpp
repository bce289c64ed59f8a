// Cuppen's divide-and-conquer eigensolver for symmetric tridiagonal matrices.
#pragma once

#include "linalg/eigenpairs.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

/// Every eigenvalue, and the vectors of the `count` largest. With `float_vectors`, those
/// that suit_floats() have only the digits of floats.
Eigenpairs tridiagonal_eigenpairs(Array diagonal, const Array& subdiagonal, Index count,
                                  bool float_vectors, Threads& threads);

}  // namespace pcakit
