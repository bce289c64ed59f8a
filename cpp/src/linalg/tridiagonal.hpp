// Householder reduction of a symmetric matrix to tridiagonal form.
#pragma once

#include "runtime/threads.hpp"

namespace pcakit {

/// A = Q·T·Qᵀ. The entries of A should be of order 1 at most.
class Tridiagonal {
 public:
  Tridiagonal(const ColMatrix& matrix, double scale, Threads& threads);

  /// z ← Q·z, which turns eigenvectors of T into those of scale·matrix. Products are in T.
  template <class T>
  void back_transform(ColMatrix& z) const;

  Array diagonal, subdiagonal;

 private:
  Threads& threads_;
  ColMatrix reflectors_;  // column k: v with Hₖ = I − v·vᵀ, zero down to row k
};

}  // namespace pcakit
