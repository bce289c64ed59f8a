// Arithmetic in twice the working precision.
#pragma once

#include "runtime/common.hpp"

namespace pcakit {

/// A number, or a vector of them, held as the unevaluated sum high + low.
template <class T = double>
struct DoubleDouble {
  /// Knuth's two-sum: `low` gains exactly what the new `high` rounds away.
  PCAKIT_INLINE void add(T x) {
    const T sum = high + x, taken = sum - high;
    low += (high - (sum - taken)) + (x - taken);
    high = sum;
  }
  PCAKIT_INLINE void add(const DoubleDouble& x) { add(x.high), low += x.low; }

  /// The caller must be compiled with -ffp-contract=off, so that the product is rounded as written.
  PCAKIT_INLINE void add_product(T x, const DoubleDouble& y) {
    const T product = x * y.high;
    T lost;
    if constexpr (std::is_floating_point_v<T>) {
      lost = std::fma(x, y.high, -product);
    } else {
      for (unsigned i = 0; i < sizeof x / sizeof x[0]; ++i)
        lost[i] = std::fma(x[i], y.high[i], -product[i]);
    }
    add(DoubleDouble{product, lost + x * y.low});
  }

  PCAKIT_INLINE T value() const { return high + low; }

  T high{}, low{};
};

/// a + b as the nearest number and its exact error.
template <class T>
PCAKIT_INLINE DoubleDouble<T> exact_sum(T a, T b) {
  DoubleDouble<T> sum{a};
  sum.add(b);
  return sum;
}

}  // namespace pcakit
