// Cuppen's divide-and-conquer eigensolver for symmetric tridiagonal matrices.
#pragma once

#include "algebra/eigenpairs.hpp"
#include "runtime/team.hpp"

namespace pcakit {

/// Every eigenvalue, and the vectors of the `count` largest.
Eigenpairs tridiagonal_eigenpairs(Array diagonal, const Array& subdiagonal, Index count,
                                  Team& team);

}  // namespace pcakit
