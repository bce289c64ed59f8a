// Downdates against a PCA without each row.
#include "reference.hpp"

namespace pcakit::tests {
namespace {

TEST(leaving_out_a_row_equals_refitting) {
  constexpr Index n = 30, p = 6;
  const Matrix x = factors(n, p), y = centred(noise(n, 2, 1)), scores = fit_pca(x).transform(x);
  for (const Index k : {Index(0), Index(3), p}) {
    const LeaveOneOut folds = leave_one_out(scores, y, Vector::Ones(n), k, true);
    CHECK(folds.doubtful.empty());
    for (Index i = 0; i < n; ++i) {
      set_case(text(k, " components without row ", i));
      Matrix rest(n - 1, p), targets(n - 1, 2);
      for (Index j = 0; j < n - 1; ++j) {
        rest.row(j) = scores.row(j + (j >= i)), targets.row(j) = y.row(j + (j >= i));
      }
      const Pca pca = fit_pca(rest);
      Matrix effects = times(targets.transpose(), pca.transform(rest));
      for (Index j = 0; j < p; ++j) effects.col(j) *= (j < k) / square(pca.singular_values[j]);
      const Matrix slopes = times(effects, pca.components), own = scores.row(i);
      const Matrix residual =
          y.row(i) - targets.colwise().mean() - times(pca.transform(own), effects.transpose());
      CHECK_AT_MOST(difference(folds.residuals.row(i).tail(2), residual), 1e-10);
      const Eigen::Map<const Matrix> found(folds.slopes.row(i).data(), 2, p);
      CHECK_AT_MOST((found - slopes).norm(), 1e-10 * slopes.norm());
    }
  }
}

TEST(a_row_that_alone_gives_a_direction_is_doubtful) {
  Matrix x = noise(20, 3);
  x.col(2).setZero(), x(7, 2) = 1;
  const Matrix scores = fit_pca(x).transform(x), y = centred(noise(20, 1, 1));
  const LeaveOneOut folds = leave_one_out(scores, y, Vector::Ones(20), 3, false);
  CHECK(folds.doubtful == std::vector<Index>{7});
  CHECK(folds.residuals.row(7).isZero(0) && folds.slopes.size() == 0);
  CHECK(leave_one_out(Matrix(20, 0), y, Vector::Ones(20), 0, true).doubtful.empty());
  CHECK_THROWS(InvalidInput, leave_one_out(scores, y, Vector::Ones(20), 4, false));
}

}  // namespace
}  // namespace pcakit::tests
