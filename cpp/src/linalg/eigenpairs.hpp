// What the eigensolvers take and give, and how accurate they have to be.
#pragma once

#include <functional>

#include "runtime/random.hpp"

namespace pcakit {

struct Eigenpairs {
  Index size() const { return vectors.cols(); }
  /// Puts the pairs that have a vector in descending order.
  void sort();

  Array values;       ///< Descending. May go on past the last vector.
  ColMatrix vectors;  ///< One orthonormal column each.
};

/// A positive semi-definite matrix that can only be multiplied.
struct SymmetricOperator {
  Index size;
  std::function<ColMatrix(const MatrixRef&)> apply;
  Index block;      ///< How many vectors cost little more than one.
  double cost;      ///< The time for one block, in multiply-adds.
  double rounding;  ///< The error of a product, relative to λ₁.
  /// Whether it is applied as Bᵀ(B·v) in double. The rounding then shrinks with ‖B·v‖, so deflating
  /// the large eigenvalues uncovers the small ones.
  bool factored;
};

/// Relative to λ₁: the measured error of one product, and what an iteration in doubles gathers.
constexpr double kFloatProductRounding = 2.5e-8, kDoubleProductRounding = 4 * kEpsilon;
constexpr double kIterationRounding = 1e-14;

/// An eigenvalue below this share of λ₁ cannot be told from 0 by an SVD of the data.
constexpr double kZeroEigenvalue = 1e-28;

/// Whether the first `count` vectors of a large dense problem may be multiplied out in floats,
/// which saves a fifth of a whole spectrum. That costs no eigenvalue a digit, and leaves each
/// vector an error of about kFloatVectorRounding. So none may be small enough to need a second
/// pass.
inline bool suit_floats(const Array& values, Index count) {
  constexpr double kLeastShare = 1e-6;  // of λ₁
  constexpr Index kLargeProblem = 512;
  return values.size() > kLargeProblem && count > 0 && values[count - 1] > kLeastShare * values[0];
}
constexpr double kFloatVectorRounding = 2e-7;

/// How accurate eigenpairs have to be.
struct Tolerance {
  /// The error that both the eigenvalue λ and its residual may have, with a factor of two to spare.
  double allowance(double lambda, double largest) const {
    const double mixed = std::sqrt(std::max(lambda, 0.0) * largest) * std::sqrt(kZeroEigenvalue);
    return 0.5 * (eigenvalue * lambda + mixed + kZeroEigenvalue * largest);
  }

  double eigenvalue;        ///< The relative error of an eigenvalue that is not tiny.
  double residual;          ///< The relative residual at which an iteration stops.
  bool separates_clusters;  ///< Whether it goes on until no close eigenvalue can be hiding.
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
