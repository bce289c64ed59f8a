#include "linalg/qr.hpp"

#include <numeric>

#include "linalg/cholesky.hpp"

namespace pcakit {

PivotedQr::PivotedQr(const ColMatrix& a, Index steps, Threads& threads, Array errors)
    : threads_(threads), rows_(a.rows()), columns_(a.cols()), taus_(steps) {
  const Index m = a.rows(), n = a.cols();
  std::iota(rows_.begin(), rows_.end(), 0);
  std::iota(columns_.begin(), columns_.end(), 0);
  factors_ = a;

  Array squares = factors_.colwise().squaredNorm();
  for (Index k = 0; k < steps; ++k) {
    for (Index j = k; j < errors.size(); ++j) {
      if (squares[j] <= square(errors[j])) factors_.col(j).tail(m - k).setZero(), squares[j] = 0;
    }
    Index longest = 0;
    if (squares.tail(n - k).maxCoeff(&longest) == 0 && errors.size() > 0) {
      taus_ = Array(taus_.head(k));
      return;
    }
    if (errors.size() > 0) std::swap(errors[k], errors[k + longest]);
    factors_.col(k).swap(factors_.col(k + longest));
    std::swap(columns_[k], columns_[k + longest]);

    Index largest = 0;
    factors_.col(k).tail(m - k).cwiseAbs().maxCoeff(&largest);
    factors_.row(k).swap(factors_.row(k + largest));
    std::swap(rows_[k], rows_[k + largest]);

    auto x = factors_.col(k).tail(m - k);
    const double first = x[0], diagonal = -std::copysign(x.norm(), first);
    x /= first - diagonal;
    x[0] = diagonal, taus_[k] = (diagonal - first) / diagonal;
    threads.for_each(Chunks(n - k - 1, 8 * double(m - k)), [&](Index begin, Index end) {
      for (Index j = k + 1 + begin; j < k + 1 + end; ++j) {
        reflect(k, factors_.col(j));
        squares[j] = factors_.col(j).tail(m - k - 1).squaredNorm();
      }
    });
  }
}

ColMatrix PivotedQr::transposed_factor() const {
  ColMatrix factor = ColMatrix::Zero(factors_.cols(), taus_.size());
  for (Index j = 0; j < factors_.cols(); ++j) {
    const Index depth = std::min(j + 1, taus_.size());
    factor.row(columns_[j]).head(depth) = factors_.col(j).head(depth);
  }
  return factor;
}

void PivotedQr::reflect(Index step, Eigen::Ref<Eigen::VectorXd> x) const {
  const auto v = factors_.col(step).tail(x.size() - step - 1);
  const double along = taus_[step] * (x[step] + v.dot(x.tail(v.size())));
  x[step] -= along;
  x.tail(v.size()) -= along * v;
}

void PivotedQr::rotate(ColMatrix& b, bool transposed) const {
  const Index steps = taus_.size();
  threads_.for_each(Chunks(b.cols(), 4 * double(factors_.size())), [&](Index begin, Index end) {
    for (Index i = 0; i < steps; ++i) {
      for (Index j = begin; j < end; ++j) reflect(transposed ? i : steps - 1 - i, b.col(j));
    }
  });
}

ColMatrix PivotedQr::least_squares(const ColMatrix& b) const {
  const Index n = factors_.cols();
  const auto all = Eigen::seqN(0, b.cols());
  ColMatrix rotated = b(rows_, all), x(n, b.cols());
  rotate(rotated, true);
  x(columns_, all) = solve_upper(factors_.topRows(n), rotated.topRows(n), threads_);
  return x;
}

ColMatrix PivotedQr::shortest(const ColMatrix& c) const {
  const Index n = factors_.cols();
  const auto all = Eigen::seqN(0, c.cols());
  ColMatrix rotated = ColMatrix::Zero(factors_.rows(), c.cols()), x(factors_.rows(), c.cols());
  rotated.topRows(n) = solve_upper_transposed(factors_.topRows(n), c(columns_, all), threads_);
  rotate(rotated, false);
  x(rows_, all) = rotated;
  return x;
}

}  // namespace pcakit
