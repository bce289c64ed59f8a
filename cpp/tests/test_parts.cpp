// PCA of data in parts, about 0, and with given divisors.
#include "reference.hpp"

namespace pcakit::tests {
namespace {

/// Cuts x into parts of 37 lines. Every task and every sum travels as bytes.
Parts cut_up(const Matrix& x, bool by_rows) {
  const auto pass = [&x, by_rows](const PartTask& given) {
    const PartTask task = PartTask::decode(given.encode());
    PartSums total;
    for (Index first = 0, lines = by_rows ? x.rows() : x.cols(); first < lines; first += 37) {
      const Index size = std::min<Index>(37, lines - first);
      PartSums sums;
      by_rows ? task.add(x.middleRows(first, size), sums)
              : task.add(x.middleCols(first, size), sums, {}, {}, first);
      total.merge(PartSums::decode(sums.encode()));
    }
    return total;
  };
  return {pass, by_rows};
}

TEST(parts_keep_the_promise_whichever_side_they_cut) {
  for (const bool wide : {false, true}) {
    const Matrix x = wide ? factors(90, 200) : factors(200, 90), covariance = plain_covariance(x);
    for (const bool by_rows : {false, true}) {
      for (const Solver solver : kSolvers) {
        set_case(text("wide ", wide, ", by rows ", by_rows, ", solver ", int(solver)));
        const bool needs_matrix = solver == Solver::full || solver == Solver::covariance_eigh;
        if (needs_matrix && by_rows == wide) {
          CHECK_THROWS(InvalidInput, fit_pca(cut_up(x, by_rows), keeping(4, solver)));
        } else {
          check_promise(fit_pca(cut_up(x, by_rows), keeping(4, solver)), covariance);
        }
      }
    }
  }
}

TEST(parts_that_change_are_refused) {
  Matrix x = factors(90, 200);
  const Parts steady = cut_up(x, true);
  int seed = 0;
  const Parts fickle{[&](const PartTask& task) {
    x = Matrix(factors(90 + seed, 200, seed));
    ++seed;
    return steady.pass(task);
  }};
  CHECK_THROWS(InvalidInput, fit_pca(fickle, keeping(4)));
}

TEST(uncentred_fits_with_divisors_decompose_the_second_moments) {
  for (const Index rows : {20, 300}) {
    const Matrix x = factors(rows, 40);
    PcaOptions options = keeping(5);
    options.centre = false, options.divisors = Vector::LinSpaced(40, 0.5, 3);
    const Matrix a = x.array().rowwise() / options.divisors.transpose().array();
    const Matrix second = times(a.transpose(), a) / double(rows);
    const Pca pca = fit_pca(x, options);
    check_promise(pca, second);
    check_promise(fit_pca(Moments(x), options), second);
    check_promise(fit_pca(cut_up(x, true), options), second);
    CHECK_AT_MOST(difference(pca.transform(x), times(a, pca.components.transpose())), 1e-12);
    CHECK_AT_MOST(
        difference(pca.truncated(2).flipped({1}).transform(x).col(1), -pca.transform(x).col(1)),
        1e-12);
  }
}

}  // namespace
}  // namespace pcakit::tests
