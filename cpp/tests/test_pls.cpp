// PLS against what defines it, and its downdates against refitting.
#include "reference.hpp"

namespace pcakit::tests {
namespace {

PlsOptions pls_of(Index k, bool scale = false) {
  PlsOptions options;
  options.components = k, options.scale = scale;
  return options;
}

TEST(each_pls_weight_is_the_gradient_of_the_fit_before_it) {
  constexpr Index n = 40, p = 9, k = 4;
  const Matrix x = factors(n, p), y = noise(n, 1, 1);
  const Pls pls = fit_pls(x, y, pls_of(k));
  for (Index size = 0; size < k; ++size) {
    const Matrix residuals = y - pls.path.predictor(size)(x);
    const Matrix gradient = times(residuals.transpose(), centred(x));
    CHECK_AT_MOST(difference(pls.weights.row(size), gradient / gradient.norm()), 1e-11);
  }
  CHECK_AT_MOST(std::abs((y - pls.predict(x)).norm() - pls.path.residual_norms[0]), 1e-12);
  const Pls again = fit_pls(Moments(DataView(x).append(y)), 1, pls_of(k));
  CHECK_AT_MOST(difference(again.path.coefficients(k), pls.path.coefficients(k)), 1e-10);
  CHECK_THROWS(InvalidInput, fit_pls(x, y, pls_of(p + 1)));
  CHECK_THROWS(InvalidInput, pls.path.coefficients(k + 1));
}

TEST(all_components_of_pcr_and_pls_are_least_squares) {
  const Matrix x = factors(40, 6), y = noise(40, 2, 1);
  const Matrix expected = fit_least_squares(x, y).coefficients;
  const RegressionPath pcr =
      regress_on_axes(Moments(DataView(x).append(y)), 2, fit_pca(x).encoder().weights());
  CHECK_AT_MOST(difference(pcr.coefficients(6), expected), 1e-10);
  CHECK_AT_MOST(difference(fit_pls(x, y, pls_of(6)).path.coefficients(6), expected), 1e-10);
}

TEST(leaving_a_row_out_of_pls_equals_refitting) {
  constexpr Index n = 20, p = 6, k = 3;
  const Matrix x = factors(n, p), y = centred(noise(n, 2, 1));
  for (const bool scale : {false, true}) {
    PcaOptions options;
    options.scale = scale;
    const Pca pca = fit_pca(x, options);
    const LeaveOneOut folds = leave_one_out_pls(pca.transform(x), y, Vector::Ones(n), k, false,
                                                scale ? pca.components : Matrix());
    CHECK(folds.doubtful.empty());
    for (Index i = 0; i < n; ++i) {
      Vector weights = Vector::Ones(n);
      weights[i] = 0;
      const Matrix residuals = y - fit_pls(x, y, pls_of(k, scale), weights).predict(x);
      CHECK_AT_MOST(difference(folds.residuals.row(i).tail(2), residuals.row(i)), 1e-10);
    }
  }
}

}  // namespace
}  // namespace pcakit::tests
