// What a route finds, and the principal axes that follow from it.
#pragma once

#include "accuracy/tail.hpp"
#include "pca/covariance.hpp"

namespace pcakit {

struct Decomposition {
  /// Some leading pairs of `matrix`, and the tail that they leave of it.
  static Decomposition of(Eigenpairs pairs, const ColMatrix& matrix, bool transposed,
                          double residual) {
    const Tail tail{matrix.trace() - pairs.values.sum(),
                    matrix.squaredNorm() - pairs.values.square().sum()};
    return {std::move(pairs), transposed, tail, residual};
  }

  /// How many axes have enough digits in the longest columns to score a row.
  Index resolved() const {
    constexpr double kLeastResolved = 1e-20;  // of λ₁, which leaves a score six digits
    return pairs.values.size() > 0 ? (pairs.values > kLeastResolved * pairs.values[0]).count() : 0;
  }

  /// At least the values asked for keep the promise. Only those above zero have a vector.
  Eigenpairs pairs;
  bool transposed = false;  ///< Whether the vectors are those of A·Aᵀ.
  Tail tail{};              ///< The eigenvalues that `pairs` leaves out.
  double residual = 0;      ///< An estimate of the largest ‖Cv − λv‖.
  /// Whether the rounding of long columns may hide eigenvalues that jacobi() would find.
  bool may_hide_short_columns = false;
};

/// The first `count` eigenvectors of AᵀA, or as many as belong to values above zero.
ColMatrix principal_axes(const Covariance& c, const Decomposition& decomposition, Index count);

}  // namespace pcakit
