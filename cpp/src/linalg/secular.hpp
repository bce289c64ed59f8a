// The eigenproblem of a diagonal matrix plus one of rank one.
#pragma once

#include "runtime/threads.hpp"

namespace pcakit {

/// D + z·zᵀ, where d ascends strictly and no z is zero. Eigenvalue i lies between dᵢ and dᵢ₊₁, at
/// a root of the secular function f(λ) = 1 + Σ zⱼ² / (dⱼ − λ).
class RankOneUpdate {
 public:
  RankOneUpdate(Array d, const Array& z, Threads& threads);

  Array eigenvalues() const { return pole_ + offset_; }
  Array eigenvector(Index i) const;

 private:
  void find_root(Index i, const Array& weights);

  Array d_;
  Array pole_, offset_;  // each root from its nearest dⱼ, so that dⱼ − λ keeps every digit
  Array z_;
};

}  // namespace pcakit
