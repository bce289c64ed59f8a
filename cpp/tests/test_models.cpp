// PCA, least squares and moments, through the public interface.
#include <utility>

#include "allocations.hpp"
#include "reference.hpp"

namespace pcakit::tests {
namespace {

TEST(pca_of_a_known_matrix) {
  const Matrix x{{13, 24}, {7, 16}, {9.2, 20.6}, {10.8, 19.4}};
  for (const Solver solver : kSolvers) {
    const Pca pca = fit_pca(x, keeping(2, solver));
    CHECK_AT_MOST(difference(pca.mean.high, Vector{{10, 20}}), 1e-15);
    CHECK_AT_MOST(difference(pca.explained_variance, Vector{{50.0 / 3, 2.0 / 3}}), 1e-8);
    CHECK_AT_MOST(difference(pca.components, Matrix{{0.6, 0.8}, {0.8, -0.6}}), 1e-8);
    CHECK_AT_MOST(difference(pca.transform(x), Matrix{{5, 0}, {-5, 0}, {0, -1}, {0, 1}}), 1e-8);
  }
}

TEST(every_solver_finds_the_leading_components) {
  for (const Matrix& x : {factors(400, 70), factors(40, 150)}) {
    const Matrix expected = plain_covariance(x);
    const Pca all = fit_pca(x);
    check_promise(all, expected);
    for (const Solver solver : kSolvers) {
      set_case(text(x.rows(), " rows, solver ", int(solver)));
      const Pca pca = fit_pca(x, keeping(4, solver));
      check_promise(pca, expected);
      CHECK_AT_MOST(difference(pca.explained_variance, all.explained_variance.head(4)), 1e-8);
    }
  }
}

TEST(whitened_scores_have_unit_covariance_and_map_back) {
  const Matrix x = factors(200, 9);
  PcaOptions options;
  options.scale = options.whiten = true;
  const Pca pca = fit_pca(x, options);
  const Matrix scores = pca.transform(x);
  check_promise(pca, correlation(x));
  CHECK_AT_MOST(difference(plain_covariance(scores), Matrix::Identity(9, 9)), 1e-8);
  CHECK_AT_MOST(difference(pca.inverse_transform(scores), x), 1e-12);
}

TEST(rules_count_the_planted_factors) {
  const Matrix x = times(noise(500, 3, 1), noise(3, 30, 2)) + 0.05 * noise(500, 30, 3);
  PcaOptions options;
  for (const Rule rule : {Rule::mle, Rule::gavish_donoho, Rule::parallel}) {
    options.components = rule;
    CHECK(fit_pca(x, options).components.rows() == 3);
  }
  options.components = VarianceFraction{0.99};
  CHECK(fit_pca(x, options).components.rows() == 3);
}

TEST(a_weight_of_two_is_a_repeated_row) {
  Matrix x = factors(50, 6), repeated = x;
  repeated.row(49) = x.row(0);
  x(49, 2) = kNaN;
  Vector weights = Vector::Ones(50);
  weights[0] = 2, weights[49] = 0;
  check_promise(fit_pca(x, {}, weights), plain_covariance(repeated));
}

TEST(least_squares_recovers_exact_coefficients) {
  const Matrix x = factors(120, 3), beta{{2, -3, 0.5}};
  const Matrix y = times(x, beta.transpose()).array() + 7;
  const LinearModel model = fit_least_squares(x, y);
  CHECK_AT_MOST(difference(model.coefficients, beta), 1e-10);
  CHECK_AT_MOST(std::abs(model.intercept[0] - 7), 1e-9);
  CHECK(model.design.rank == 3 && model.design.dependent.empty());
}

TEST(dependent_columns_share_the_coefficient) {
  Matrix x = factors(60, 3);
  x.col(2) = x.col(0);
  const Matrix y = 4 * x.col(0) + x.col(1);
  const LinearModel model = fit_least_squares(x, y);
  CHECK_AT_MOST(difference(model.coefficients, Matrix{{2, 1, 2}}), 1e-10);
  CHECK(model.design.dependent == std::vector<Index>{0, 2});
  CHECK(analyse_design(Moments(x)).rank == 2);
}

TEST(many_targets_leave_moments_that_serve_only_regression) {
  Matrix x = factors(600, 7);
  x.col(6) = x.col(0) + 1e-3 * x.col(6);
  const Matrix beta = noise(50, 7, 3), y = times(x, beta.transpose());
  Matrix both(600, 57);
  both << x, y;
  std::optional<Moments> moments;
  const LinearModel model = fit_least_squares(x.topRows(300), y.topRows(300), {}, {}, &moments);
  CHECK_AT_MOST(difference(model.coefficients, beta), 1e-10);
  for (Index top = 300; top < 600; top += 10) moments->update(both.middleRows(top, 10));
  moments->compress();
  CHECK(moments->totals().targets == 50 && moments->root().rows() <= 8);
  CHECK_AT_MOST(difference(fit_least_squares(*moments, 50).coefficients, beta), 1e-10);
  CHECK_THROWS(InvalidInput, fit_pca(*moments));
  CHECK_THROWS(InvalidInput, Moments(both, {}, {}, 58));
}

TEST(wide_least_squares_interpolates) {
  const Matrix x = factors(30, 520), y = noise(30, 2, 4);
  CHECK_AT_MOST(difference(fit_least_squares(x, y).predict(x), y), 1e-10);
}

TEST(a_stream_gives_the_fit_of_all_its_rows) {
  const Matrix x = factors(3000, 21);
  Moments first, second;
  Index top = 0;
  for (const Index rows : {0, 1, 2, 41, 42, 43, 0, 871}) {
    first.update(x.middleRows(std::exchange(top, top + rows), rows));
  }
  for (; top < x.rows(); top += 20) second.update(x.middleRows(top, 20));
  first.merge(second);
  CHECK(first.count() == 3000);
  check_promise(fit_pca(first), plain_covariance(x));
  CHECK_AT_MOST(difference(fit_least_squares(first, 1).coefficients,
                           fit_least_squares(x.leftCols(20), x.col(20)).coefficients),
                1e-10);
  CHECK_AT_MOST(difference(covariance(first.select({3, 4})), plain_covariance(x.middleCols(3, 2))),
                1e-13);
}

TEST(a_fit_hands_over_moments_that_continue) {
  const Matrix x = factors(300, 8);
  std::optional<Moments> moments;
  fit_pca(x.topRows(100), keeping(2), {}, &moments);
  moments.value().update(x.bottomRows(200));
  check_promise(fit_pca(*moments), plain_covariance(x));
}

TEST(handed_over_moments_refuse_what_they_do_not_resolve) {
  Matrix x = noise(2000, 4);
  x.col(2) = x.col(1) + 1e-9 * x.col(2);
  std::optional<Moments> moments;
  fit_pca(x, keeping(1), {}, &moments);
  check_promise(fit_pca(*moments, keeping(3)), plain_covariance(x));
  CHECK_THROWS(InvalidInput, fit_pca(*moments));
  CHECK_THROWS(InvalidInput, fit_least_squares(*moments, 1));

  const Pca all = fit_pca(x, {}, {}, &moments);
  CHECK_AT_MOST(std::abs(fit_pca(*moments).singular_values[3] / all.singular_values[3] - 1), 1e-6);
  CHECK(fit_least_squares(*moments, 1).design.rank == 3);
}

TEST(weights_that_sum_to_one_give_the_usual_variances) {
  const Matrix x = factors(50, 6);
  const Vector weights = Vector::Constant(50, 0.02);
  const Pca pca = fit_pca(x, {}, weights);
  check_promise(pca, plain_covariance(x));
  CHECK(pca.effective_rows() == 50);
}

TEST(apply_row_matches_apply_without_allocating) {
  for (const Index cols : {3, 2047, 2048, 2049}) {
    const Matrix x = factors(5, cols);
    const std::vector<float> floats(x.data(), x.data() + cols);
    const AffineMap encoder = fit_pca(x, keeping(2)).encoder();
    Matrix scores(1, 2);
    float float_scores[2];
    const Allocations allocations;
    encoder.apply_row(x.data(), scores.data());
    encoder.apply_row(floats.data(), float_scores);
    CHECK(allocations.count() == 0);
    CHECK_AT_MOST(difference(scores, encoder(x.topRows(1))), 1e-13);
    CHECK_AT_MOST(difference(Matrix{{float_scores[0], float_scores[1]}}, scores), 1e-6);
    CHECK(allocations.count() > 0);  // so the counter works
  }
}

TEST(non_finite_values_are_located_or_dropped) {
  Matrix x = factors(40, 5);
  x(39, 3) = kNaN;
  try {
    fit_pca(x);
    CHECK(false);
  } catch (const NonFinite& error) {
    CHECK(error.row == 39 && error.column == 3 && error.is_nan);
  }
  PcaOptions dropping;
  dropping.missing = Missing::drop;
  const Pca pca = fit_pca(x, dropping);
  check_promise(pca, plain_covariance(x.topRows(39)));
  CHECK(pca.report.rows_dropped == 1 && std::isnan(pca.transform(x, dropping)(39, 0)));
  double scores[5];
  CHECK_THROWS(NonFinite, pca.encoder().apply_row(&x(39, 0), scores));
  x(39, 3) = kInfinity;
  CHECK_THROWS(NonFinite, fit_pca(x, dropping));
}

TEST(unusable_requests_throw_invalid_input) {
  const Matrix x = factors(10, 4);
  const Vector negative = -Vector::Ones(10), too_few = Vector::Ones(9);
  Matrix wrong_shape(10, 3);
  CHECK_THROWS(InvalidInput, fit_pca(x.topRows(1)));
  CHECK_THROWS(InvalidInput, fit_pca(DataView()));
  CHECK_THROWS(InvalidInput, fit_pca(Moments()));
  CHECK_THROWS(InvalidInput, fit_pca(x, keeping(5)));
  CHECK_THROWS(InvalidInput, fit_pca(x, {}, negative));
  CHECK_THROWS(InvalidInput, fit_pca(x, {}, too_few));
  CHECK_THROWS(InvalidInput, fit_least_squares(x, too_few));
  CHECK_THROWS(InvalidInput, fit_least_squares(Moments(x), 4));
  CHECK_THROWS(InvalidInput, fit_pca(x).transform(x.leftCols(3)));
  CHECK_THROWS(InvalidInput, fit_pca(x).encoder().apply(x, wrong_shape));
  CHECK_THROWS(InvalidInput, Moments(x).update(x.leftCols(3)));
  CHECK_THROWS(InvalidInput, Moments(x).select({4}));
}

TEST(a_request_beyond_memory_throws_too_large) {
  const double one = 1;
  CHECK_THROWS(TooLarge, covariance(DenseBlock{&one, DType::f64, 3, 2'000'000, 0, 0}));
}

}  // namespace
}  // namespace pcakit::tests
