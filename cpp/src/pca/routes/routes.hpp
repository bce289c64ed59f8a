// The routes to the `count` leading eigenpairs. Each keeps the promise, or says why it cannot.
#pragma once

#include <variant>

#include "pca/decomposition.hpp"

namespace pcakit {

enum class Failure {
  gave_way,       ///< The next route should be tried.
  needs_doubles,  ///< The same route should be, after Covariance::use_doubles().
};
using Outcome = std::variant<Decomposition, Failure>;

/// Solves the scatter matrix of float32 data that was rounded to 16 bits at random.
Outcome int16_sketch(Covariance& c, Index count);
/// Lanczos or power iteration with two products of the data a step. It never forms the matrix.
Outcome iterate_on_data(Covariance& c, Index count);
/// Lanczos or power iteration on the matrix.
Outcome iterate_on_matrix(Covariance& c, Index count);
/// The dense eigensolver on the matrix.
Outcome dense(Covariance& c, Index count);
/// Recomputes from the data those of dense()'s pairs that squaring spoiled. It never gives way.
Outcome second_pass(Covariance& c, Index count);
/// The SVD of the data's triangular factor. It never gives way.
Outcome qr(Covariance& c, Index count);

/// Every eigenpair, however far apart the columns' units are. No plan has it, since only the rank
/// shows whether it is needed.
Decomposition jacobi(Covariance& c);

}  // namespace pcakit
