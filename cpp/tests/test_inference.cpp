// Standard errors and influence against their definitions, and iteration against the direct solver.
#include "reference.hpp"

namespace pcakit::tests {
namespace {

/// Row i has the effect of y[i] on the intercept and the coefficients.
Matrix effects_of_rows(const Matrix& x) {
  const Matrix each_row = Matrix::Identity(x.rows(), x.rows());
  const LinearModel model = fit_least_squares(x, each_row);
  Matrix effects(x.rows(), 1 + x.cols());
  effects << model.intercept, model.coefficients;
  return effects;
}

TEST(standard_errors_follow_their_definitions) {
  constexpr Index n = 90, p = 5, kClusters = 12, kLags = 3;
  const Matrix x = mostly_zero(n, p), y = noise(n, 1, 1), effects = effects_of_rows(x);
  const Eigen::SparseMatrix<double> sparse = x.leftCols(3).sparseView();
  const DataView mixed = DataView(sparse).append(x.rightCols(2));
  const LinearModel model = fit_least_squares(x, y);
  const Vector e = y - model.predict(x);
  const double inflation = double(n) / (n - p - 1), variance = e.squaredNorm() / (n - p - 1);
  CHECK_AT_MOST(difference(standard_errors(model),
                           std::sqrt(variance) * effects.colwise().norm().transpose()),
                1e-12);

  Vector h(n);
  for (Index i = 0; i < n; ++i) h[i] = effects(i, 0) + x.row(i).dot(effects.row(i).tail(p));
  ErrorOptions options;
  options.lags = kLags, options.clusters.resize(n);
  for (Index i = 0; i < n; ++i) options.clusters[i] = i % kClusters * 7;
  const auto kernel = [&](Index i, Index j) -> double {
    switch (options.type) {
      case ErrorType::hc1:
        return (i == j) * inflation;
      case ErrorType::hc3:
        return (i == j) / square(1 - h[i]);
      case ErrorType::cluster:
        return ((i - j) % kClusters == 0) * inflation * (n - 1) / n * kClusters / (kClusters - 1);
      default:
        return std::max(0.0, 1 - double(std::abs(i - j)) / (kLags + 1));
    }
  };
  for (const auto type : {ErrorType::hc1, ErrorType::hc3, ErrorType::cluster, ErrorType::hac}) {
    set_case(text("type ", int(options.type = type)));
    Vector expected = Vector::Zero(1 + p);
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < n; ++j)
        expected += kernel(i, j) * e[i] * e[j] * effects.row(i).cwiseProduct(effects.row(j));
    }
    for (const DataView& view : {DataView(x), mixed})
      CHECK_AT_MOST(difference(standard_errors(model, view, y, options), expected.cwiseSqrt()),
                    1e-11);
  }
  CHECK_AT_MOST(difference(influence(model, mixed, y).leverages, h), 1e-12);
  CHECK_AT_MOST(difference(leverages(model, x), h), 1e-12);
}

TEST(inference_refuses_what_does_not_belong_to_the_fit) {
  Matrix x = noise(20, 3);
  x.col(2) = x.col(1);
  const Matrix y = noise(20, 1, 1), other = noise(20, 1, 2);
  const LinearModel model = fit_least_squares(x, y);
  const Vector errors = standard_errors(model, x, y, {});
  CHECK(errors.head(2).allFinite() && errors.tail(2).array().isNaN().all());

  ErrorOptions options;
  CHECK_THROWS(InvalidInput, standard_errors(model, 1));
  CHECK_THROWS(InvalidInput, influence(model, x, other));
  CHECK_THROWS(InvalidInput, leverages(model, y));
  CHECK_THROWS(InvalidInput, sandwich(model, x, residuals(model, x, y, false), options));
  options.type = ErrorType::hac, options.lags = 20;
  CHECK_THROWS(InvalidInput, standard_errors(model, x, y, options));
  options.type = ErrorType::cluster;
  CHECK_THROWS(InvalidInput, standard_errors(model, x, y, options));
  options.clusters = Clusters::Constant(20, 20);
  CHECK_THROWS(InvalidInput, standard_errors(model, x, y, options));
  x(4, 1) = kNaN;
  CHECK_THROWS(NonFinite, leverages(model, x));
}

TEST(iteration_finds_the_shortest_solution) {
  Matrix x = mostly_zero(200, 30);
  x.col(0) = 3 * x.col(1);
  const Eigen::SparseMatrix<double> sparse = x.sparseView();
  const Matrix y = noise(200, 2, 1);
  LeastSquaresOptions options;
  options.solver = LeastSquaresSolver::iterative;
  const LinearModel model = fit_least_squares(sparse, y, options), direct = fit_least_squares(x, y);
  CHECK_AT_MOST(difference(model.coefficients, direct.coefficients), 1e-9);
  CHECK(model.design.dependent == direct.design.dependent);
  CHECK(standard_errors(model).array().isNaN().all());
  CHECK_THROWS(InvalidInput, fit_least_squares(Moments(x), 1, options));
}

}  // namespace
}  // namespace pcakit::tests
