// The scatter matrix squares the condition number. These judge what that cost, and recover it.
#pragma once

#include "accuracy/promise.hpp"
#include "matrix/standardised_matrix.hpp"

namespace pcakit {

/// For each pair, an estimate of its error from the rounding in the scatter and in its solver.
Array rounding_errors(const Scatter& scatter, const Eigenpairs& pairs);

/// How many of the leading pairs keep the promise despite those errors.
Index trusted_count(const Array& values, const Array& errors, double largest,
                    const Promise& promise);

/// Whether the first `count` pairs keep the promise. A scatter matrix of tall data `in_floats`
/// gets a closer look: a residual moves its eigenvalue by less, unless others crowd it.
bool keeps_promise(const Scatter& scatter, const Eigenpairs& pairs, const Array& errors,
                   Index count, const Promise& promise, bool in_floats);

/// `count`, or all of the pairs if subtracting those from the trace would cancel.
Index count_with_tail(const Scatter& scatter, const Eigenpairs& pairs, Index count, Index max_rank);

/// Bounds ‖C·v − λ·v‖ for the first `count` pairs of a scatter matrix of noisy data, if they keep
/// the promise. A few further pairs show how crowded the last ones are.
std::optional<double> residual_despite_noise(const Scatter& scatter, const Eigenpairs& pairs,
                                             Index count, const Promise& promise);

/// Recomputes the doubtful pairs of `scatter`, which is BᵀB, from B itself, until `count` of them
/// keep the promise. `pairs` holds all that may be above zero. Returns the largest residual.
double resolve_small_eigenvalues(const StandardisedMatrix& b, const Scatter& scatter,
                                 Eigenpairs& pairs, Index count, const Promise& promise);

}  // namespace pcakit
