// The eigenvalues that some leading pairs leave out. The noise variance and Q's limit rest on them.
#pragma once

#include "accuracy/promise.hpp"
#include "matrix/standardised_matrix.hpp"
#include "runtime/random.hpp"

namespace pcakit {

struct Tail {
  double sum = 0;      ///< Σ λ
  double squares = 0;  ///< Σ λ², which may be an estimate.
};

/// Whether subtracting `values` from a trace with this relative rounding leaves four digits.
inline bool tail_is_known(double trace, const Array& values, double rounding) {
  return trace - values.sum() > 1e4 * rounding * trace;
}

/// Hutchinson's estimates for BᵀB, from one pass with random vectors.
Tail probe_tail(const StandardisedMatrix& b, const Eigenpairs& pairs, Random& random);

/// ‖B − B·V·Vᵀ‖² for an orthonormal V, where B is sparse and has these sums of `squares`. Only the
/// columns that V explains almost wholly are made dense.
double squares_outside_by_columns(const StandardisedMatrix& b, const ColMatrix& v,
                                  const Array& squares);

/// The tail's sum, given the sum of squares `outside` the vectors of `pairs`.
double tail_sum(const StandardisedMatrix& b, const Eigenpairs& pairs, double outside);

}  // namespace pcakit
