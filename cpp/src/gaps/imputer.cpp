// Imputers for models that were fitted on complete rows.
#include <numeric>

#include "gaps/factors.hpp"
#include "gaps/lazy_imputer.hpp"
#include "gaps/shrinkage.hpp"
#include "linalg/products.hpp"

namespace pcakit {
namespace {

Imputer about_mean(const Centre& mean, const Array& units) {
  Imputer model;
  model.width = units.size();
  model.columns.resize(model.width);
  std::iota(model.columns.begin(), model.columns.end(), 0);
  model.origin = mean.high, model.offset = mean.low;
  model.unit = (units > 0).select(units, 1.0);
  return model;
}

/// The covariance is rootᵀ·root, with the squares of `noise` on its diagonal.
Imputer from_root(const Centre& mean, ColMatrix root, const Array& noise, double rows) {
  Options options;
  options.threads = 1;
  Threads threads(options);
  const Array deviation =
      column_lengths(root).binaryExpr(noise, [](double a, double b) { return std::hypot(a, b); });
  root *= reciprocal(deviation).matrix().asDiagonal();
  ColMatrix correlations = inner_product(root, root, threads);
  correlations.diagonal() = (deviation > 0).cast<double>();
  Imputer model = about_mean(mean, deviation);
  const Index p = deviation.size();
  Shrinkage shrinkage(rows, Array::Constant(p, rows));
  shrinkage.choose([&] {
    return shrinkage.held_out_error(shrinkage.precision(correlations, threads),
                                    correlations * (rows - 1), ColMatrix::Zero(p, p), threads);
  });
  set_precision(model, shrinkage.precision(correlations, threads));
  return model;
}

Imputer imputer_from(const Moments& moments) {
  const Moments::Totals& totals = moments.totals();
  return from_root(totals.mean,
                   moments.root() / std::sqrt(variance_divisor(totals.weight, totals.unit_weight)),
                   Array::Zero(moments.cols()), effective_rows(totals.weight, totals.unit_weight));
}

/// Each column keeps its own variance off the components.
Imputer imputer_from(const Pca& pca) {
  const Index p = pca.components.cols();
  const ColMatrix root = pca.score_deviation.asDiagonal() * pca.components;
  const Array noise = ((pca.deviation.array() / pca.scale.array()).square() -
                       root.colwise().squaredNorm().transpose().array())
                          .max(0.0);
  if (p <= kWidestFullCovariance) {
    return from_root(pca.mean, root * pca.scale.asDiagonal(), noise.sqrt() * pca.scale.array(),
                     pca.effective_rows());
  }
  Imputer model = about_mean(pca.mean, pca.scale);
  model.axes = pca.components, model.noise = noise, model.ridge = pca.noise_variance;
  model.reliability = reliability_of(pca.score_deviation.array().square(), model.ridge,
                                     pca.effective_rows() - 1, double(p));
  return model;
}

}  // namespace

void add_imputer(Pca& pca, std::optional<Moments> moments) {
  const Index p = pca.components.cols();
  if (moments && moments->cols() != p)
    throw InvalidInput(text("the moments have ", moments->cols(), " columns, but the model ", p));
  if (moments && p <= kWidestFullCovariance) {
    pca.imputer = lazy_imputer([from = std::move(*moments)] { return imputer_from(from); });
  } else {
    pca.imputer = lazy_imputer([from = pca] { return imputer_from(from); });
  }
}

}  // namespace pcakit
