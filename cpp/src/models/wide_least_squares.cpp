#include "models/wide_least_squares.hpp"

#include <numeric>

#include "algebra/products.hpp"
#include "solvers/spectrum.hpp"

namespace pcakit {
namespace {

/// The eigenpairs of the Gram matrix, and how many of them the input's rounding cannot explain.
struct Gram {
  Gram(const Sample& x, const Array& rounding, bool scale)
      : spectrum(x, {x.rows(), scale, Solver::covariance_eigh, {false}, 0}),
        pairs(spectrum.leading(x.rows()).pairs) {
    const Array scaled = (spectrum.diagonal() > 0).select(rounding * spectrum.scale(), 0.0);
    // The norm of a random matrix whose columns have these lengths.
    const double noise = scaled.maxCoeff() + scaled.matrix().norm() / std::sqrt(double(x.count()));
    rank = (pairs.values.head(pairs.size()) > square(noise)).count();
  }

  Spectrum spectrum;
  Eigenpairs pairs;
  Index rank;
};

}  // namespace

void solve_wide(const Sample& x, const Dense& y, const Array& rounding, LinearModel& model) {
  Team& team = x.team();
  const Gram gram(x, rounding, false);
  // Short of full rank, ask the columns scaled to length 1, so that units decide nothing.
  Index rank = gram.rank;
  if (rank < gram.spectrum.max_rank()) rank = std::max(rank, Gram(x, rounding, true).rank);
  if (rank > gram.pairs.size()) {
    throw InvalidInput(
        "with more columns than rows, the shortest solution depends on the columns' "
        "units, and theirs are over 14 orders of magnitude apart; scale the columns");
  }

  // β = Aᵀ·U·Λ⁻¹·Uᵀ·y, refined until the part of the residual that A can reach stops shrinking.
  const auto u = gram.pairs.vectors.leftCols(rank);
  const auto a = gram.spectrum.operand(false), a_transposed = gram.spectrum.operand(true);
  const Array length = model.target_norms;
  const Dense targets = y * reciprocal(length).matrix().asDiagonal();
  Dense beta = Dense::Zero(x.cols(), y.cols()), residual = targets;
  double previous = kInfinity;
  for (int pass = 0; pass < 20 && rank > 0; ++pass) {
    const Dense reachable = inner_product(u, residual, team);
    if (reachable.norm() < 1e-13 || reachable.norm() > previous / 2) break;
    previous = reachable.norm();
    const Dense dual = reachable.array().colwise() / gram.pairs.values.head(rank);
    beta += a_transposed->times(product(u, dual, team));
    residual = targets - a->times(beta);
  }

  model.coefficients =
      (beta * (length * gram.spectrum.scale()[0]).matrix().asDiagonal()).transpose();
  model.residual_norms = residual.colwise().norm().transpose().array() * length;
  model.design = {rank, std::vector<Index>(x.cols()), gram.spectrum.survey().norms(),
                  Matrix(x.cols(), 0), true};
  std::iota(model.design.dependent.begin(), model.design.dependent.end(), 0);
  const auto singular_squares = gram.pairs.values.head(rank);
  model.report.condition = std::sqrt(singular_squares.sum() * singular_squares.inverse().sum());
}

}  // namespace pcakit
