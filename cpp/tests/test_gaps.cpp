// Data with gaps: the closed form for one column, batches, saving, cancelling, and
// cross-validation.
#include "reference.hpp"

namespace pcakit::tests {
namespace {

/// About one cell in six becomes a gap.
Matrix punched(const Matrix& x) {
  const Matrix draws = noise(x.rows(), x.cols(), 7);
  return (draws.array() > 1.2).select(std::numeric_limits<double>::quiet_NaN(), x.array());
}

GapOptions imputing(Index components) { return {keeping(components), false}; }

Matrix filled(const Pca& pca, const Matrix& x) {
  Matrix out(x.rows(), x.cols());
  impute(pca, x, out);
  return out;
}

// The one pseudo-row of shrinkage moves the fills by about 1 / n.
TEST(one_column_with_gaps_is_filled_by_its_regression) {
  constexpr Index n = 4000, seen = 3000;
  Matrix x = noise(n, 3);
  x.col(2) += x.col(0) - x.col(1);
  const LinearModel line = fit_least_squares(x.topLeftCorner(seen, 2), x.topRightCorner(seen, 1));
  Matrix expected = x;
  expected.bottomRightCorner(n - seen, 1) = line.predict(x.bottomLeftCorner(n - seen, 2));
  x.bottomRightCorner(n - seen, 1).setConstant(std::numeric_limits<double>::quiet_NaN());
  CHECK_AT_MOST(difference(filled(fit_pca_with_gaps(x, imputing(2)), x), expected), 10.0 / n);
}

TEST(batches_and_saved_models_agree_with_rows_in_memory) {
  for (const auto& [n, p] : {std::pair<Index, Index>{600, 8}, {60, kWidestFullCovariance + 30}}) {
    set_case(text(n, " × ", p));
    const Matrix x = punched(factors(n, p));
    const Pca pca = fit_pca_with_gaps(x, imputing(2));
    const PassOverBatches halves = [&x](const GapPass& pass) {
      GapSums sums = measure(pass, x.topRows(x.rows() / 2));
      sums += measure(pass, x.bottomRows(x.rows() / 2));
      return sums;
    };
    CHECK_AT_MOST(difference(fit_pca_with_gaps(halves, imputing(2)).components, pca.components),
                  1e-6);

    Archive archive;
    put(archive, pca);
    Matrix scores(n, 2);
    transform_with_gaps(get_pca(decode(encode(archive))), x, scores);
    CHECK_AT_MOST(difference(scores, pca.transform(filled(pca, x))), 1e-10);

    GapOptions cancelling = imputing(2);
    cancelling.progress = [](Progress progress) { return progress.pass < 4; };
    CHECK_THROWS(Cancelled, fit_pca_with_gaps(x, cancelling));
  }
}

TEST(an_empty_column_leaves_the_ordinary_fit) {
  Matrix x = factors(50, 6);
  x.col(5).setConstant(std::numeric_limits<double>::quiet_NaN());
  const Pca pca = fit_pca_with_gaps(x, imputing(2));
  check_promise(without_empty_columns(pca), plain_covariance(x.leftCols(5)));
  CHECK(pca.components.col(5).isZero(0));
  CHECK(filled(pca, x).col(5).array().isNaN().all());
  CHECK(complete_columns(measure({}, x)) == std::vector<Index>{0, 1, 2, 3, 4});
  CHECK_THROWS(InvalidInput, with_empty_columns(fit_pca(noise(9, 2)), {1, 1}, 3));
}

TEST(cross_validation_finds_the_rank) {
  const Matrix x = times(noise(300, 3, 1), noise(3, 30, 2)) + noise(300, 30, 3) / 2;
  CHECK(fit_pca_by_cv(fold_moments(x)).components.rows() == 3);
  CHECK(fit_pca_with_gaps(punched(x), {PcaOptions(), true}).components.rows() == 3);
}

}  // namespace
}  // namespace pcakit::tests
