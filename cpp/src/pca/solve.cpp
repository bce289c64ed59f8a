#include "pca/solve.hpp"

#include "accuracy/rounding.hpp"

namespace pcakit {
namespace {

Outcome run(Route route, Covariance& c, Index count) {
  switch (route) {
    case Route::int16_sketch:
      return int16_sketch(c, count);
    case Route::iterate_on_data:
      return iterate_on_data(c, count);
    case Route::iterate_on_matrix:
      return iterate_on_matrix(c, count);
    case Route::dense:
      return dense(c, count);
    case Route::second_pass:
      return second_pass(c, count);
    case Route::qr:
      return qr(c, count);
  }
  return Failure::gave_way;
}

bool may_hide_short_columns(const Covariance& c, const Decomposition& found, Index count) {
  // Ratios of lengths under kApart hide nothing, and under kFarApart only what is set to zero.
  constexpr double kFarApart = 1e6, kApart = 1e3;
  constexpr double kMostCellsForJacobi = 0x1p26;  // of the dense matrix that it works on
  const Array &values = found.pairs.values, &squares = c.diagonal();
  if (values.size() == 0 || found.resolved() >= count) return false;
  if (double(c.shape().side()) * double(c.shape().cols) > kMostCellsForJacobi) return false;
  const double ratio =
      std::sqrt(squares.maxCoeff() / (squares > 0).select(squares, kInfinity).minCoeff());
  if (ratio > kFarApart) return true;
  for (Index i = (values > kZeroEigenvalue * values[0]).count(); i < count; ++i) {
    if (found.transposed || i >= found.pairs.size()) return ratio > kApart;
    const double length = (found.pairs.vectors.col(i).array().square() * squares).sum();
    if (values[i] > square(Rounding::kResolution) * length) return true;
  }
  return false;
}

/// Sets the eigenvalues that cannot be told from zero to zero, and drops their vectors.
void drop_zeros(Eigenpairs& pairs, Index max_rank) {
  if (pairs.values.size() == 0) return;
  const Index rank = std::min(max_rank, (pairs.values > kZeroEigenvalue * pairs.values[0]).count());
  pairs.values.tail(pairs.values.size() - rank).setZero();
  if (rank < pairs.size()) pairs.vectors.conservativeResize(Eigen::NoChange, rank);
}

}  // namespace

std::optional<Decomposition> try_routes(Covariance& c, Index count,
                                        const std::vector<Route>& routes) {
  for (const Route route : routes) {
    Outcome outcome = run(route, c, count);
    if (const auto* failure = std::get_if<Failure>(&outcome);
        failure && *failure == Failure::needs_doubles) {
      c.use_doubles();
      outcome = run(route, c, count);
    }
    if (auto* found = std::get_if<Decomposition>(&outcome)) {
      found->may_hide_short_columns = may_hide_short_columns(c, *found, count);
      drop_zeros(found->pairs, c.max_rank());
      return std::move(*found);
    }
  }
  return std::nullopt;
}

Decomposition solve_eigenpairs(Covariance& c, Index count) {
  count = std::min(count, c.max_rank());
  if (count <= 0) {
    c.log("none");
    return {{Array(), ColMatrix(c.shape().cols, 0)}, false, {c.diagonal().sum(), 0}};
  }
  auto found = try_routes(c, count, make_plan(c.shape(), c.request(count)).routes);
  if (found) return std::move(*found);
  throw NotConverged("Lanczos did not converge, and the dense solver does not fit in memory");
}

}  // namespace pcakit
