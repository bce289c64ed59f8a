// The eigenproblem of a diagonal matrix plus one of rank one.
#pragma once

#include "runtime/threads.hpp"

namespace pcakit {

/// An eigenvalue, measured from its nearest dⱼ so that dⱼ − λ keeps every digit.
struct SecularRoot {
  double pole, offset;
};

/// Eigenvalue i of a RankOneUpdate alone, in O(n), where `weights` are the squares of z. The last
/// one is sought no higher than `ceiling`, which must be above every d.
SecularRoot secular_root(const Array& d, const Array& weights, Index i, double ceiling = kInfinity);

/// D + z·zᵀ, where d ascends strictly and no z is zero. Eigenvalue i lies between dᵢ and dᵢ₊₁, at
/// a root of the secular function f(λ) = 1 + Σ zⱼ² / (dⱼ − λ).
class RankOneUpdate {
 public:
  RankOneUpdate(Array d, const Array& z, Threads& threads);

  Array eigenvalues() const { return pole_ + offset_; }
  Array eigenvector(Index i) const;

 private:
  Array d_;
  Array pole_, offset_;  // of each SecularRoot
  Array z_;
};

}  // namespace pcakit
