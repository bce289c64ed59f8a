// The scatter matrix squares the condition number. What did that cost, and how to get it back.
#pragma once

#include "algebra/eigenpairs.hpp"
#include "passes/operand.hpp"

namespace pcakit {

/// For each pair, an estimate of its error from the rounding in the scatter and in its solver.
Array rounding_errors(const Scatter& scatter, const Eigenpairs& pairs);

/// How many of the leading pairs keep the promise despite those errors.
Index trusted_count(const Array& values, const Array& errors, double largest,
                    const Promise& promise);

/// A closer look than trusted_count() at a scatter matrix formed in floats: a residual may be
/// larger than an eigenvalue's error, and moves the eigenvalue by less unless others crowd it.
bool floats_suffice(const Scatter& scatter, const Eigenpairs& pairs, const Array& errors,
                    Index count, const Promise& promise);

/// Bounds ‖C·v − λ·v‖ for the first `count` pairs of a scatter matrix of noisy data, or returns
/// nothing if they may not keep the promise. A few further pairs show how crowded the last ones
/// are.
std::optional<double> residual_despite_noise(const Scatter& scatter, const Eigenpairs& pairs,
                                             Index count, const Promise& promise);

/// Recomputes the pairs after the first `trusted` from B itself, until `count` of them keep the
/// promise. `pairs` holds every eigenpair of BᵀB that may be non-zero.
void resolve_small_eigenvalues(const Operand& b, Eigenpairs& pairs, Index trusted, Index count,
                               const Promise& promise);

/// Whether what `values` leave of the trace is known to four digits.
inline bool remainder_is_known(double trace, const Array& values, double rounding) {
  return trace - values.sum() > 1e4 * rounding * trace;
}

/// Σ λ and Σ λ² over the eigenvalues of BᵀB that some pairs leave out.
struct Remainder {
  double sum, squares;
};

/// Hutchinson's estimates, from one pass.
Remainder probe_remainder(const Operand& b, const Eigenpairs& pairs, Random& random);

/// ‖B − B·V·Vᵀ‖² for an orthonormal V, where B is sparse and has these sums of `squares`. Only the
/// columns that V explains almost wholly are made dense.
double squares_outside_by_columns(const Operand& b, const Dense& v, const Array& squares);

/// Σ λ over the eigenvalues that `pairs` leaves out, given the squares `outside` their vectors.
double without_leak(const Operand& b, const Eigenpairs& pairs, double outside);

}  // namespace pcakit
