// The three sums of the first pass, in registers.
#pragma once

#include "kernels/simd.hpp"

namespace pcakit {

/// Σ √w·x, Σ x² and Σ |x|. Each runs in four chains, which do not wait
/// for each other, and are short enough to measure the rounding of the scatter matrix.
template <class T>
class SumChains {
 public:
  template <class Root>
  PCAKIT_INLINE void add(int chain, Root root, Vec<T> x) {
    auto& [sum, squares, absolute] = chains_;
    sum[chain] += root * x, squares[chain] += x * x, absolute[chain] += magnitude(x);
  }

  PCAKIT_INLINE Vec<T> total(int sum) const {
    return (chains_[sum][0] + chains_[sum][1]) + (chains_[sum][2] + chains_[sum][3]);
  }

 private:
  Vec<T> chains_[3][4] = {};
};

}  // namespace pcakit
