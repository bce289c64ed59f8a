#include "pca/plan.hpp"

#include "kernels/int16_pairs.hpp"
#include "linalg/eigh.hpp"
#include "pca/preview.hpp"

namespace pcakit {
namespace {

Precision first_precision(const Shape& shape, const Request& request) {
  const Index side = shape.side(), k = request.count;
  const bool allowed = request.promise.float32 && !shape.is_root &&
                       request.solver != Solver::full && request.solver != Solver::power &&
                       shape.mean_weight > kLeastWeightForFloats;
  const bool large = shape.entries * double(side + 2 * kReadCost) > kWorthFloats;
  // The guard often objects to floats for the last quarter of a large spectrum, which only a
  // preview can rule out. It may past the first quarter, and the matrix is then solved twice.
  const bool to_the_end = !shape.is_wide() && side > kWidestWhollyInFloats && 4 * k > 3 * side &&
                          !suits_preview(shape, k);
  const double forming = shape.entries * double(side) / 2;
  const bool risky = to_the_end || (4 * k > side && forming < eigh_cost(side, k));
  return allowed && large && !risky ? Precision::single : Precision::full;
}

bool suits_int16(const Shape& shape, const Request& request) {
  // Past the first quarter of the spectrum, components are likely to be too small for 16 bits,
  // unless a preview shows otherwise.
  return kPairsAreFast && request.solver == Solver::automatic && request.promise.float32 &&
         request.promise.separates_clusters && !shape.sparse && !shape.is_wide() &&
         shape.parts == 0 && !shape.keeps_moments(request.solver) &&
         shape.used_rows >= kRowsForInt16 * shape.side() &&
         (4 * request.count <= shape.side() || suits_preview(shape, request.count));
}

}  // namespace

Plan make_plan(const Shape& shape, const Request& request) {
  const Precision precision = first_precision(shape, request);
  const Solver solver = request.solver;
  if (solver == Solver::full) return {precision, {Route::qr}};
  if (solver == Solver::covariance_eigh) return {precision, {Route::dense, Route::second_pass}};
  if (!shape.matrix_fits) return {precision, {Route::iterate_on_data}};

  const Costs costs{shape, request, precision};
  const bool int16 = precision == Precision::single && suits_int16(shape, request);
  const double by_matrix = costs.forming(int16) + std::min(costs.dense(), costs.on_matrix());
  const double margin = shape.sparse ? kSparseMargin : kLanczosMargin;
  Plan plan{precision, {}};
  if (solver == Solver::lanczos ||
      (!shape.keeps_moments(solver) && margin * costs.on_data() <= by_matrix)) {
    plan.routes.push_back(Route::iterate_on_data);
  } else if (int16) {
    plan.routes.push_back(Route::int16_sketch);
  }
  if (solver == Solver::power ||
      (solver == Solver::automatic && kLanczosMargin * costs.on_matrix() <= costs.dense())) {
    plan.routes.push_back(Route::iterate_on_matrix);
  }
  plan.routes.insert(plan.routes.end(), {Route::dense, Route::second_pass});
  return plan;
}

}  // namespace pcakit
