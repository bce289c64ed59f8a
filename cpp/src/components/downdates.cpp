#include "components/downdates.hpp"

#include "linalg/products.hpp"

namespace pcakit {

AllRows::AllRows(const Matrix& scores, const Matrix& targets, const Vector& weights, Index k,
                 Threads& threads)
    : scores(scores), targets(targets), shares(weights / weights.sum()) {
  const Index n = scores.rows(), r = scores.cols();
  if (n < 2 || targets.cols() < 1 || targets.rows() != n || weights.size() != n) {
    throw InvalidInput("the scores, targets and weights must have the same 2 or more rows");
  }
  if (k < 0 || k > r) throw InvalidInput(text("cannot keep ", k, " of ", r, " components"));
  if (!scores.allFinite() || !targets.allFinite() || !(weights.array() > 0).all() ||
      !std::isfinite(weights.sum())) {
    throw InvalidInput("the scores and targets must be finite, and the weights positive too");
  }
  products.resize(0, targets.cols());
  if (r == 0) return;
  ColMatrix rows = shares.sqrt().matrix().asDiagonal() * scores;
  unit = unit_for(rows.cwiseAbs().maxCoeff());
  rows *= unit;
  squares = rows.colwise().squaredNorm().transpose();
  products = inner_product(rows, shares.sqrt().matrix().asDiagonal() * targets, threads);
}

void AllRows::leave_each_out(const std::function<bool(Index, Threads&)>& solve, double cost,
                             LeaveOneOut& out, Threads& threads) const {
  const Index n = scores.rows();
  Options serial;
  serial.threads = 1;
  std::vector<char> trusted(n);
  threads.for_each(Chunks(n, cost), [&](Index begin, Index end) {
    Threads own(serial);
    for (Index i = begin; i < end; ++i) {
      out.residuals.row(i).head(targets.cols()) = reach(i) * targets.row(i);
      trusted[i] = shares[i] <= 0.5 && solve(i, own);  // or else W − w would cancel
    }
  });
  for (Index i = 0; i < n; ++i) {
    if (trusted[i]) continue;
    out.residuals.row(i).setZero();
    out.doubtful.push_back(i);
  }
}

}  // namespace pcakit
