// Spectrum's routes through a matrix that was formed in fewer bits than the data has.
#include "solvers/guard.hpp"
#include "solvers/lanczos.hpp"
#include "solvers/sketch.hpp"
#include "solvers/spectrum.hpp"

namespace pcakit {

Eigenpairs Spectrum::leading_pairs(const Dense& matrix, Index count, Values values) {
  Team& team = sample_.team();
  if (routes_.iterates_on_matrix(matrix, count)) {
    // The sketch's own error leaves little of the promise for this.
    const Promise promise{request_.promise.float32, request_.promise.float32 ? 1e-6 : 0};
    const PackedSymmetric packed(matrix, team);
    auto found = lanczos(routes_.matrix_operator(&packed), count, promise,
                         routes_.matrix_budget(count), random_, team);
    if (found && found->pairs.size() == count) return std::move(found->pairs);
  }
  return eigh(matrix, count, team, values);
}

std::optional<Decomposition> Spectrum::solve_coarse(Index count) {
  note("int16_sketch");
  if (count + kSpareVectors >= max_rank_) return std::nullopt;
  const Dense& matrix = matrix_->matrix;
  Eigenpairs pairs = leading_pairs(matrix, count + kSpareVectors, Values::all);
  const std::optional<double> residual =
      residual_despite_noise(*matrix_, pairs, count, request_.promise);
  pairs = {pairs.values.head(count), pairs.vectors.leftCols(count)};
  // The noise adds to the eigenvalues left out.
  const double added = double(sample_.rows()) * matrix_->noise.sum() / matrix.trace();
  if (!residual || !remainder_is_known(matrix.trace(), pairs.values, added)) return std::nullopt;
  return Decomposition::of(std::move(pairs), false, matrix.trace(), matrix.squaredNorm(),
                           *residual);
}

std::optional<Decomposition> Spectrum::solve_by_sketch(Index count) {
  note("float32_sketch");
  const auto solve = [&](const Dense& matrix, Index pairs) {
    return leading_pairs(matrix, pairs, Values::wanted);
  };
  auto found = correct_sketch(operand(routes_.is_wide()), count, request_.promise, solve);
  if (!found || !remainder_is_known(diagonal_.sum(), found->pairs.values, 1e-10))
    return std::nullopt;
  return Decomposition::of(std::move(found->pairs), routes_.is_wide(), diagonal_.sum(),
                           found->squares, found->residual);
}

}  // namespace pcakit
