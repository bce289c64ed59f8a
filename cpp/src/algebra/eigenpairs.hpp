// What the eigensolvers take and give, and the accuracy that they owe.
#pragma once

#include <functional>
#include <random>

#include "runtime/common.hpp"

namespace pcakit {

struct Eigenpairs {
  Index size() const { return vectors.cols(); }
  /// Puts the pairs that have a vector in descending order.
  void sort();

  Array values;   ///< Descending. May go on past the last vector.
  Dense vectors;  ///< One orthonormal column each.
};

/// A positive semi-definite matrix that can only be multiplied.
struct SymmetricOperator {
  Index size;
  std::function<Dense(const DenseRef&)> apply;
  Index block;      ///< How many vectors cost little more than one.
  double cost;      ///< Of applying it to a block, in multiply-adds.
  double rounding;  ///< Of a product, relative to λ₁.
  /// Applied as Bᵀ(B·v) in double. The rounding then shrinks with ‖B·v‖, so deflating the large
  /// eigenvalues uncovers the small ones.
  bool factored;
};

/// The accuracy promise, with a factor of two to spare.
struct Promise {
  /// Asking for a tighter tolerance than floats promise gets the promise of doubles.
  static Promise of(bool float32_data, double tolerance) {
    return {float32_data && (tolerance == 0 || tolerance >= kFloatTolerance), tolerance};
  }

  /// The error that both the eigenvalue λ and its residual may have. Floats get the floor of
  /// doubles, which is more than they are owed: a meaningless eigenvalue would have no axis.
  double allowance(double lambda, double largest) const {
    const double mixed = std::sqrt(std::max(lambda, 0.0) * largest);
    return 0.5 * ((float32 ? 1e-4 : 1e-8) * lambda + 1e-14 * mixed + kZero * largest);
  }

  /// What the residual alone may be, which is more where λ is small.
  double residual_allowance(double lambda, double largest) const {
    return 0.5 * (float32 ? 1e-4 * lambda + 1e-6 * largest : 1e-8 * lambda + 1e-13 * largest);
  }

  /// The relative residual at which an iteration stops.
  double tolerance() const { return requested > 0 ? requested : float32 ? kFloatTolerance : 1e-9; }

  static constexpr double kFloatTolerance = 2e-5;
  /// An eigenvalue below this share of λ₁ cannot be told from 0 by an SVD of the data.
  static constexpr double kZero = 1e-28;

  bool float32;
  double requested = 0;
};

/// Entries of variance 1, the same on every platform for a seed.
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

  Dense matrix(Index rows, Index cols) {
    Dense m(rows, cols);
    for (double& x : m.reshaped()) x = (double((*this)() >> 11) * 0x1p-52 - 1) * std::sqrt(3.0);
    return m;
  }

 private:
  std::uint64_t state_;
};

inline void Eigenpairs::sort() {
  for (Index i = 1; i < size(); ++i) {
    for (Index j = i; j > 0 && values[j] > values[j - 1]; --j) {
      std::swap(values[j], values[j - 1]);
      vectors.col(j).swap(vectors.col(j - 1));
    }
  }
}

}  // namespace pcakit
