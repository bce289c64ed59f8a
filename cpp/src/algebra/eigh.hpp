// The dense symmetric eigensolver: the one place that chooses among its implementations.
#pragma once

#include "algebra/eigenpairs.hpp"
#include "runtime/team.hpp"

namespace pcakit {

/// The eigenvalues that a caller needs. It may get more.
enum class Values { all, wanted };

/// The eigenvalues of a symmetric matrix, and the vectors of the `count` largest.
Eigenpairs eigh(const Dense& matrix, Index count, Team& team, Values values = Values::all);

/// Whether finding only the values wanted saves time.
bool few_of_many(Index size, Index count);

/// The same by LAPACK, which eigh() prefers for a large matrix.
Eigenpairs lapack_eigh(Dense matrix, Index count, const Lapack& lapack);

/// The time of eigh() for the values wanted, in multiply-adds of the kernel.
double eigh_cost(Index size, Index count);

}  // namespace pcakit
