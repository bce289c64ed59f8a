// Seeded random numbers.
#pragma once

#include <cstdint>

#include "runtime/common.hpp"

namespace pcakit {

/// Gives the same numbers on every platform for a seed.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  // SplitMix64, as a UniformRandomBitGenerator.
  using result_type = std::uint64_t;
  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type(0); }
  result_type operator()() {
    result_type z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  /// Independent, uniform entries of mean 0 and variance 1.
  ColMatrix matrix(Index rows, Index cols) {
    ColMatrix m(rows, cols);
    for (double& x : m.reshaped()) x = (double((*this)() >> 11) * 0x1p-52 - 1) * std::sqrt(3.0);
    return m;
  }

 private:
  std::uint64_t state_;
};

}  // namespace pcakit
