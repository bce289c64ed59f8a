// The plans, and the promise on every route, whether or not a plan would take it.
#include <Eigen/Eigenvalues>
#include <map>

#include "pca/solve.hpp"
#include "reference.hpp"

namespace pcakit::tests {
namespace {

using Routes = std::vector<Route>;
using Exact = MatrixOf<long double, Eigen::ColMajor>;

Shape dense_shape(Index rows, Index cols) {
  return {rows,  cols, rows, 0,   double(rows) * double(cols), 1, false, true, false,
          false, true, true, true};
}

Plan plan_for(const Shape& shape, Index count, bool float32 = false) {
  return make_plan(shape, {count, Solver::automatic, Promise::of(float32)});
}

TEST(plans_follow_the_shape) {
  CHECK(plan_for(dense_shape(1000000, 100), 10).routes == Routes{Route::dense, Route::second_pass});
  CHECK(plan_for(dense_shape(50000, 20000), 5).routes.front() == Route::iterate_on_data);
  CHECK(plan_for(dense_shape(1000000, 100), 10, true).precision == Precision::single);
  CHECK(plan_for(dense_shape(300, 7), 2, true).precision == Precision::full);
  Shape vast = dense_shape(1000000, 1000000);
  vast.matrix_fits = false;
  CHECK(plan_for(vast, 100000).routes == Routes{Route::iterate_on_data});
}

/// Random factors whose strengths fall by `decay` each, on top of an offset.
Matrix with_spectrum(Index rows, Index cols, double decay, double offset, int seed) {
  const Index rank = std::min(rows, cols);
  Matrix mixing = noise(rank, cols, seed);
  for (Index i = 0; i < rank; ++i) mixing.row(i) *= std::pow(decay, double(i));
  return times(noise(rows, rank, seed + 1), mixing).array() + offset;
}

void check_decomposition(const Covariance& c, const Decomposition& found, Index count,
                         const Exact& scatter, const Exact& values) {
  const bool floats = c.promise().float32;
  const double unit = square(c.unit()), largest = double(values(0));
  const ColMatrix axes = principal_axes(c, found, count);
  CHECK(axes.cols() == count);
  CHECK_AT_MOST(orthonormality_error(axes.transpose()), floats ? 1e-5 : 1e-12);
  for (Index i = 0; i < count; ++i) {
    const double lambda = found.pairs.values[i] / unit, expected = double(values(i));
    const Exact v = axes.col(i).cast<long double>();
    CHECK_AT_MOST(std::abs(lambda - expected), (floats ? 1e-4 : 1e-8) * expected);
    CHECK_AT_MOST(double((scatter.lazyProduct(v) - lambda * v).norm()),
                  floats ? 1e-4 * lambda + 1e-6 * largest : 1e-8 * lambda + 1e-13 * largest);
  }
  const Array& known = found.pairs.values;
  const double tail = (found.tail.sum + known.tail(known.size() - count).sum()) / unit;
  const double expected = double(values.bottomRows(values.size() - count).sum());
  CHECK_AT_MOST(std::abs(tail - expected), 1e-3 * expected + 1e-17 * largest);
}

/// Forces each route on data of type T, and counts in `solved` those that did not give way.
template <class T>
void check_routes(const Matrix& numbers, Index count, std::map<std::string, int>& solved) {
  const ByRows<T> x = numbers.cast<T>();
  Exact a = x.template cast<long double>();
  a.rowwise() -= a.colwise().mean().eval();
  const Exact scatter = a.transpose().lazyProduct(a);
  const Exact values =
      Eigen::SelfAdjointEigenSolver<Exact>(scatter, Eigen::EigenvaluesOnly).eigenvalues().reverse();

  const bool floats = sizeof(T) == 4;
  const Options options;
  Threads threads(options);
  const WeightedData data(x, {}, threads);
  const auto check_route = [&](const std::string& name, Solver solver, const auto& solve,
                               Route first) {
    set_case(
        text(name, " on ", x.rows(), " × ", x.cols(), " of ", sizeof(T), " bytes, for ", count));
    const bool single = floats && solver != Solver::power;
    Covariance c(data, {}, {count, solver, Promise::of(floats)},
                 Plan{single ? Precision::single : Precision::full, {first}});
    const std::optional<Decomposition> found = solve(c);
    solved[name] += found.has_value();
    if (found) check_decomposition(c, *found, count, scatter, values);
  };
  const auto force = [&](const std::string& name, Route route, Solver solver = Solver::lanczos) {
    check_route(name, solver, [&](Covariance& c) { return try_routes(c, count, {route}); }, route);
  };
  force("int16 sketch", Route::int16_sketch);
  force("Lanczos on data", Route::iterate_on_data);
  force("power on data", Route::iterate_on_data, Solver::power);
  force("Lanczos on matrix", Route::iterate_on_matrix);
  force("power on matrix", Route::iterate_on_matrix, Solver::power);
  force("dense", Route::dense);
  force("second pass on data", Route::second_pass);
  force("second pass on factor", Route::second_pass, Solver::automatic);
  force("QR", Route::qr);
  check_route("Jacobi", Solver::power, jacobi, Route::dense);
}

TEST(every_route_keeps_the_promise_or_gives_way) {
  std::map<std::string, int> solved;
  int seed = 0;
  for (const auto& [rows, cols] : {std::pair{2000, 24}, {90, 70}, {40, 110}, {320, 200}}) {
    for (const double decay : {0.5, 0.9, 1.0}) {
      seed += 2;
      const Matrix x = with_spectrum(rows, cols, decay, seed % 4 * 50, seed);
      const Index count = 1 + seed * 3 % 11;
      check_routes<double>(x, count, solved);
      check_routes<float>(x, count, solved);
    }
  }
  for (const auto& [name, count] : solved) {
    set_case(name + " was reached");
    CHECK(count >= 2);
  }
}

}  // namespace
}  // namespace pcakit::tests
