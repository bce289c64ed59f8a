#include "accuracy/guard.hpp"
#include "linalg/lanczos.hpp"
#include "linalg/power.hpp"
#include "pca/routes/routes.hpp"

namespace pcakit {

Outcome iterate_on_matrix(Covariance& c, Index count) {
  const Costs costs = c.costs(count);
  const Solver solver = costs.request.solver;
  const Scatter& scatter = c.matrix();
  const bool pays = solver != Solver::automatic || costs.lanczos_pays_on(scatter.matrix);
  if (!pays || c.has_dense_pairs()) return Failure::gave_way;
  const PlainMatrix plain(scatter.matrix, c.threads());
  SymmetricOperator op = costs.matrix_operator();
  op.apply = [&](const MatrixRef& v) { return plain->times(v); };

  std::optional<Eigenpairs> pairs;
  double residual = 0;
  if (solver == Solver::power) {
    c.log("power");
    pairs = power_iteration(op, count, c.random(), c.threads());
  }
  if (!pairs) {
    c.log("lanczos");
    auto found = lanczos(op, count, c.promise(), costs.matrix_budget(), c.random(), c.threads());
    if (!found || found->pairs.size() < count) return Failure::gave_way;
    pairs = std::move(found->pairs), residual = found->residual;
  }

  const Array errors = rounding_errors(scatter, *pairs) + kIterationRounding * pairs->values[0];
  const bool whole = count == c.max_rank(), wide = c.shape().is_wide();
  const bool tall_floats = c.precision() == Precision::single && !wide;
  if (!keeps_promise(scatter, *pairs, errors, count, c.promise(), tall_floats) ||
      !(whole || tail_is_known(scatter.matrix.trace(), pairs->values, scatter.trace_rounding()))) {
    return c.precision() == Precision::single ? Failure::needs_doubles : Failure::gave_way;
  }
  auto result = Decomposition::of(std::move(*pairs), scatter.matrix, wide,
                                  std::max(residual, errors.maxCoeff()));
  if (whole) result.tail = {};
  return result;
}

}  // namespace pcakit
