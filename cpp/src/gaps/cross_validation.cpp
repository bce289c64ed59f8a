// Choosing the number of components by how well they predict held-out cells.
//
// With V the axes and W = I − V·Vᵀ, the least-squares scores of a row's other cells predict cell j
// with the error (W·x)ⱼ / Wⱼⱼ. Summed over a fold, its square needs only the fold's moments.
#include "linalg/products.hpp"
#include "pcakit/gaps.hpp"

namespace pcakit {
namespace {

/// Under this Wⱼⱼ the axes span column j alone, so the other cells say nothing about it.
constexpr double kLeastOffAxes = 1e-10;

/// The sums of squared errors over a fold, with 0, 1… of the model's components that are not null.
/// They are in units of `unit` squared.
Array fold_errors(const Pca& model, const Moments& fold, double unit, Threads& threads) {
  const Index p = fold.cols(), height = fold.root().rows() + 1;
  Index k = 0;
  while (k < model.score_deviation.size() && model.score_deviation[k] > 0) ++k;
  const Centre& mean = fold.totals().mean;
  const Vector apart = (mean.high - model.mean.high) + (mean.low - model.mean.low);
  ColMatrix rows(height, p);
  rows << fold.root(), std::sqrt(fold.totals().weight) * apart.transpose();
  rows *= (unit * model.scale).cwiseInverse().asDiagonal();
  const ColMatrix axes = model.components.topRows(k);
  const ColMatrix scores = product(rows, axes.transpose(), threads);

  Array sums = Array::Zero(k + 1);
  threads.reduce(
      Chunks(p, double(4 * height * (k + 1))), [&] { return Array(Array::Zero(k + 1)); },
      [&](Array& part, Index begin, Index end) {
        for (Index j = begin; j < end; ++j) {
          auto residual = rows.col(j);
          const double by_mean = residual.squaredNorm();
          double off_axes = 1;
          part[0] += by_mean;
          for (Index a = 0; a < k; ++a) {
            residual -= axes(a, j) * scores.col(a), off_axes -= square(axes(a, j));
            part[a + 1] +=
                off_axes > kLeastOffAxes ? residual.squaredNorm() / square(off_axes) : by_mean;
          }
        }
      },
      [&](Array& part) { sums += part, part.setZero(); });
  return sums;
}

}  // namespace

Pca fit_pca_by_cv(const std::vector<Moments>& folds, const PcaOptions& options) {
  Moments all;
  for (const Moments& fold : folds) all.merge(fold, options);
  PcaOptions asked = options;
  asked.components = Index(0);
  const Pca whole = fit_pca(all, asked);
  const Array deviation = whole.deviation.array() / whole.scale.array();
  const double unit = deviation.maxCoeff() > 0 ? deviation.maxCoeff() : 1;

  // All folds share the scales of all rows, so that their errors are in the same units.
  asked.scale = false, asked.divisors = whole.scale;
  asked.components = Rule::all, asked.solver = Solver::automatic;
  Threads threads(options);
  const Index varying = (deviation > 0).count();
  Array errors = Array::Zero(std::max<Index>(varying, 1));
  for (const Moments& held_out : folds) {
    if (held_out.count() == 0) continue;
    Moments rest;
    for (const Moments& fold : folds) {
      if (&fold != &held_out) rest.merge(fold, options);
    }
    if (rest.count() < 2) {
      throw InvalidInput(
          "there are too few different rows to cross-validate; give the number of components");
    }
    const Array more = fold_errors(fit_pca(rest, asked), held_out, unit, threads);
    const Index common = std::min(errors.size(), more.size());
    errors = Array(errors.head(common) + more.head(common));
  }
  Index best = 0;
  errors.minCoeff(&best);
  asked = options, asked.components = best;
  Pca pca = fit_pca(all, asked);
  pca.rmsep = (errors / (all.totals().weight * double(std::max<Index>(varying, 1)))).sqrt() * unit;
  return pca;
}

}  // namespace pcakit
