// Making vectors orthonormal without disturbing the ones before them.
#pragma once

#include "linalg/eigenpairs.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

/// Replaces the columns of `basis` from `first` on, a few, by orthonormal ones with the same span
/// that are orthogonal to those before. A column that adds nothing is replaced by a random one.
void extend_basis(Eigen::Ref<ColMatrix> basis, Index first, Random& random, Threads& threads);

/// Gram-Schmidt from left to right, for any number of independent columns. Columns whose
/// cosines are all under `tolerance` are only normalised.
void orthonormalise(ColMatrix& vectors, Threads& threads, double tolerance = 1e-13);

}  // namespace pcakit
