#include "gaps/empty_columns.hpp"

#include <utility>

#include "gaps/lazy_imputer.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {
namespace {

Vector widened(const Vector& values, const std::vector<Index>& columns, Index width,
               double others) {
  Vector all = Vector::Constant(width, others);
  all(columns) = values;
  return all;
}

Matrix widened(const Matrix& rows, const std::vector<Index>& columns, Index width) {
  auto all = zeros<Matrix>(rows.rows(), width);
  all(Eigen::indexing::all, columns) = rows;
  return all;
}

Centre widened(const Centre& mean, const std::vector<Index>& columns, Index width) {
  return {widened(mean.high, columns, width, 0), widened(mean.low, columns, width, 0)};
}

}  // namespace

Moments with_empty_columns(const Moments& moments, const std::vector<Index>& columns, Index width) {
  Moments::Totals totals = moments.totals();
  totals.mean = widened(totals.mean, columns, width);
  totals.epsilon = widened(totals.epsilon, columns, width, 0);
  return {std::move(totals), widened(moments.root(), columns, width), moments.report()};
}

Pca with_empty_columns(Pca pca, const std::vector<Index>& columns, Index width) {
  const Index q = pca.components.cols();
  if (q == 0 || Index(columns.size()) != q || columns.front() < 0 || columns.back() >= width ||
      std::adjacent_find(columns.begin(), columns.end(), std::greater_equal<>()) != columns.end()) {
    throw InvalidInput(text("the model needs ", q, " ascending positions under ", width));
  }
  if (q == width) return pca;
  if (!pca.imputer) add_imputer(pca);
  pca.components = widened(pca.components, columns, width);
  pca.mean = widened(pca.mean, columns, width);
  pca.scale = widened(pca.scale, columns, width, 1);
  pca.deviation = widened(pca.deviation, columns, width, 0);
  pca.imputer = lazy_imputer([narrow = pca.imputer, columns, width] {
    Imputer imputer = narrow();
    if (imputer.columns.size() != columns.size())
      throw InvalidInput("the model had empty columns already");
    imputer.columns = columns, imputer.width = width;
    return imputer;
  });
  return pca;
}

Pca without_empty_columns(Pca pca) {
  const auto imputer = std::exchange(pca.imputer, nullptr);
  if (!imputer || Index(imputer().columns.size()) == imputer().width) return pca;
  const std::vector<Index>& columns = imputer().columns;
  pca.components = Matrix(pca.components(Eigen::indexing::all, columns));
  for (Vector* v : {&pca.mean.high, &pca.mean.low, &pca.scale, &pca.deviation})
    *v = Vector((*v)(columns));
  return pca;
}

}  // namespace pcakit
