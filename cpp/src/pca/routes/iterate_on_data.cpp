#include "linalg/lanczos.hpp"
#include "linalg/orthonormal.hpp"
#include "linalg/power.hpp"
#include "pca/routes/routes.hpp"

namespace pcakit {
namespace {

/// Σ λ past the pairs that were found: from the trace, or from the data if that would cancel.
double sum_of_tail(Covariance& c, const Decomposition& found) {
  constexpr double kFloatTraceRounding = 1e-7;
  constexpr double kLongerSparseSums = 16;  // the factor by which they round more than dense ones
  const Eigenpairs& pairs = found.pairs;
  const double trace = c.diagonal().sum();
  const double rounding =
      (c.precision() == Precision::single ? kFloatTraceRounding : kDoubleProductRounding) *
      (c.shape().sparse ? kLongerSparseSums : 1);
  if (tail_is_known(trace, pairs.values, rounding)) return trace - pairs.values.sum();

  const StandardisedMatrix& b = c.standardised(found.transposed);
  if (const auto outside = b.squares_outside(pairs.vectors)) return tail_sum(b, pairs, *outside);
  if (probe_tail(b, pairs, c.random()).sum == 0) return 0;
  Eigenpairs axes{pairs.values, principal_axes(c, found, pairs.size())};
  orthonormalise(axes.vectors, c.threads(), 0);
  const StandardisedMatrix& a = c.standardised();
  return tail_sum(a, axes, squares_outside_by_columns(a, axes.vectors, c.diagonal()));
}

}  // namespace

Outcome iterate_on_data(Covariance& c, Index count) {
  if (c.has_matrix()) return Failure::gave_way;
  const Costs costs = c.costs(count);
  const bool transposed = costs.iterates_transposed();
  const StandardisedMatrix& b = c.standardised(transposed);
  SymmetricOperator op = costs.data_operator();
  op.apply = [&](const MatrixRef& v) { return b.gram_times(v, c.precision(), false).image; };
  c.require_basis(count);

  std::optional<LanczosResult> found;
  if (costs.request.solver == Solver::power) {
    c.log("power");
    const auto pairs = power_iteration(op, count, c.random(), c.threads());
    const double error = pairs ? kIterationRounding * pairs->values[0] : 0;
    if (pairs && error <= c.promise().allowance(pairs->values[count - 1], pairs->values[0])) {
      found = {*pairs, false, error, probe_tail(b, *pairs, c.random()).squares};
    }
  }
  if (!found) {
    c.log("lanczos");
    found = lanczos(op, count, c.promise(), costs.data_budget(), c.random(), c.threads());
  }
  if (!found) return Failure::gave_way;
  if (found->too_coarse) return Failure::needs_doubles;

  Decomposition result{
      std::move(found->pairs), transposed, {0, found->rest_squares}, found->residual};
  if (result.pairs.size() == count && count < c.max_rank())
    result.tail.sum = sum_of_tail(c, result);
  return result;
}

}  // namespace pcakit
