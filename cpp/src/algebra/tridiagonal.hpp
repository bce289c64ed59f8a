// Householder reduction of a symmetric matrix to tridiagonal form.
#pragma once

#include "runtime/team.hpp"

namespace pcakit {

/// A = Q·T·Qᵀ. The entries of A should be of order 1 at most.
class Tridiagonal {
 public:
  Tridiagonal(const Dense& matrix, double scale, Team& team);

  /// z ← Q·z, which turns eigenvectors of T into those of scale·matrix.
  void back_transform(Dense& z) const;

  Array diagonal, subdiagonal;

 private:
  Team& team_;
  Dense reflectors_;  // column k: v with Hₖ = I − v·vᵀ, zero down to row k
};

}  // namespace pcakit
