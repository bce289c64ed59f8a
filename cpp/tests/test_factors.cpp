// A factor's codes give the answers of its indicator columns.
#include "reference.hpp"

namespace pcakit::tests {
namespace {

/// Three numbers between a factor of `levels` levels and one of 11, as a view and as a matrix.
struct MixedTable {
  MixedTable(Index rows, Index levels)
      : numbers(factors(rows, 3)), plain(Matrix::Zero(rows, levels + 12)) {
    for (Index i = 0; i < rows; ++i) {
      first.push_back(std::int16_t(i * i % 1009 % levels)), second.push_back(i * 5 % 11);
      if (first[i] > 0) plain(i, first[i] - 1) = 1;
      if (second[i] > 0) plain(i, levels + 1 + second[i]) = 1;
    }
    plain.middleCols(levels - 1, 3) = numbers;
    view = indicators(first.data(), rows, levels - 1);
    view.append(numbers).append(indicators(second.data(), rows, 10));
  }

  std::vector<std::int16_t> first;
  std::vector<std::int64_t> second;
  Matrix numbers, plain;
  DataView view;
};

TEST(factors_are_their_indicators) {
  for (const auto& [rows, levels] : {std::pair(700, 3), {700, 37}, {33, 41}}) {
    set_case(text(rows, " rows and ", levels, " levels"));
    const MixedTable table(rows, levels);
    const Matrix expected = plain_covariance(table.plain);
    CHECK_AT_MOST(difference(covariance(table.view), expected), 1e-14);
    for (const Solver solver : kSolvers) {
      const Pca pca = fit_pca(table.view, keeping(5, solver));
      check_promise(pca, expected);
      CHECK_AT_MOST(difference(pca.transform(table.view), pca.transform(table.plain)), 1e-14);
    }
  }
}

TEST(a_negative_code_is_a_gap) {
  for (const Index levels : {3, 37}) {
    MixedTable table(700, levels);
    table.first[99] = -1, table.plain(99, 0) = kNaN;
    CHECK_THROWS(NonFinite, covariance(table.view));
    Options dropping;
    dropping.missing = Missing::drop;
    CHECK_AT_MOST(difference(covariance(table.view, dropping), covariance(table.plain, dropping)),
                  1e-14);
  }
  const double not_a_code = 1;
  CHECK_THROWS(InvalidInput, DataView(DenseBlock{&not_a_code, DType::f64, 1, 2, 8, 0, false, 1}));
}

TEST(moments_can_indicate_a_baseline) {
  const MixedTable table(700, 37);
  Matrix wider = Matrix::Zero(700, 2 + table.plain.cols());
  wider.col(0) = 1 - table.plain.leftCols(36).rowwise().sum().array();
  wider.rightCols(table.plain.cols()) = table.plain;
  const Moments moments = Moments(table.view).with_indicators({{0, 36, true}, {0, 0, false}});
  CHECK_AT_MOST(difference(covariance(moments), plain_covariance(wider)), 1e-14);
  CHECK_AT_MOST(difference(moments.mean().transpose(), wider.colwise().mean()), 1e-14);
  CHECK_THROWS(InvalidInput, moments.with_indicators({{40, 40, true}}));
}

}  // namespace
}  // namespace pcakit::tests
