#include "models/wide_least_squares.hpp"

#include <numeric>

#include "algebra/products.hpp"
#include "data/rounding.hpp"
#include "solvers/spectrum.hpp"

namespace pcakit {
namespace {

constexpr const char* kUnitsTooFarApart =
    "with more columns than rows, the shortest solution depends on the columns' units, and theirs "
    "are too many orders of magnitude apart for float64; scale the columns";

/// All eigenpairs of the Gram matrix.
struct Gram {
  Gram(const Sample& x, bool scale)
      : spectrum(x, {x.rows(), scale, Solver::covariance_eigh, {false}, 0}),
        decomposition(spectrum.leading(x.rows())) {}

  /// How many there are, up to the last that the input's rounding cannot explain.
  Index rank(const Moments::Totals& totals, const Array& norms, bool centred) const {
    const auto scaled = [&](const Array& errors) -> Array {
      return (spectrum.diagonal() > 0).select(errors * spectrum.scale(), 0.0) +
             4 * kEpsilon * spectrum.diagonal().sqrt();
    };
    const auto noise = [&](const Fitted& fitted) {
      const InputRounding rounding(totals, norms, fitted);
      return scaled(rounding.lengths).maxCoeff() + scaled(rounding.aligned).matrix().norm();
    };
    // Where it is not known which rows make up an axis, the heaviest may.
    const double anywhere = noise({centred, 0});
    Index count = decomposition.pairs.size();
    for (; count > 0; --count) {
      const double length = std::sqrt(decomposition.pairs.values[count - 1]);
      const auto weight = spectrum.row_weight(decomposition, count - 1);
      if (length > (weight ? noise({centred, count - 1, weight}) : anywhere)) break;
    }
    return count;
  }

  Spectrum spectrum;
  Decomposition decomposition;
};

}  // namespace

void solve_wide(const Sample& x, const Dense& y, const Moments::Totals& totals, const Array& norms,
                LinearModel& model) {
  Team& team = x.team();
  const Gram gram(x, false);
  const Eigenpairs& pairs = gram.decomposition.pairs;
  // Short of full rank, ask the columns scaled to length 1, so that units decide nothing.
  Index rank = gram.rank(totals, norms, model.has_intercept);
  if (rank < gram.spectrum.max_rank())
    rank = std::max(rank, Gram(x, true).rank(totals, norms, model.has_intercept));
  if (rank > pairs.size()) throw InvalidInput(kUnitsTooFarApart);

  // β = Aᵀ·U·Λ⁻¹·Uᵀ·y, refined until the part of the residual that A can reach stops shrinking.
  const auto u = pairs.vectors.leftCols(rank);
  const Operand &a = gram.spectrum.operand(false), &a_transposed = gram.spectrum.operand(true);
  const Array length = model.target_norms;
  const Dense targets = y * reciprocal(length).matrix().asDiagonal();
  Dense trial = Dense::Zero(x.cols(), y.cols()), left = targets, beta, residual;
  double least = kInfinity;
  constexpr double kSolved = 1e-13;
  // A step along a small eigenvalue can overshoot along a large one, which the next steps mend.
  // So none is taken for a part of the residual that is only rounding.
  for (int pass = 0, failures = 0; pass < 60; ++pass) {
    const Dense reachable = inner_product(u, left, team);
    failures = reachable.norm() < least / 2 ? 0 : failures + 1;
    if (reachable.norm() < least) least = reachable.norm(), beta = trial, residual = left;
    if (least < kSolved || failures == (least < 1e-6 ? 2 : 12)) break;
    const double noise =
        std::max(kSolved / std::sqrt(4 * double(reachable.size())), 16 * kEpsilon * left.norm());
    const Dense dual = (reachable.array().abs() > noise).select(reachable.array(), 0.0).colwise() /
                       pairs.values.head(rank);
    trial += a_transposed.times(product(u, dual, team));
    left = targets - a.times(trial);
  }
  const double cancelled = (beta.array().abs().colwise() * gram.spectrum.diagonal().sqrt()).sum();
  if (least > 1e-10 + 100 * kEpsilon * cancelled) throw InvalidInput(kUnitsTooFarApart);

  model.coefficients =
      (beta * (length * gram.spectrum.scale()[0]).matrix().asDiagonal()).transpose();
  model.residual_norms = residual.colwise().norm().transpose().array() * length;
  model.design = {rank, std::vector<Index>(x.cols()), gram.spectrum.survey().norms,
                  Matrix(x.cols(), 0), true};
  std::iota(model.design.dependent.begin(), model.design.dependent.end(), 0);
  const auto singular_squares = pairs.values.head(rank);
  model.report.condition = std::sqrt(singular_squares.sum() * singular_squares.inverse().sum());
}

}  // namespace pcakit
