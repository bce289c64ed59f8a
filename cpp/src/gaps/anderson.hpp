// Speeding up a fixed-point iteration.
#pragma once

#include <Eigen/Cholesky>

#include "runtime/matrices.hpp"

namespace pcakit {

/// Anderson mixing, as in Walker and Ni (2011). Of the last few results of x ↦ g(x), it finds the
/// affine combination whose residuals g(x) − x come closest to cancelling.
class AndersonMixing {
 public:
  AndersonMixing(Index size, Index depth)
      : results_(size, depth), residuals_(size, depth), gram_(depth, depth) {}

  /// What to add to `result`, which is g(x), for the next x.
  Array correction(const Array& x, const Array& result) {
    const Array residual = result - x;
    if (last_result_.size() > 0) remember(result - last_result_, residual - last_residual_);
    last_result_ = result, last_residual_ = residual;
    const Index used = std::min(count_, gram_.cols());
    if (used == 0) return Array::Zero(x.size());
    ColMatrix gram = gram_.topLeftCorner(used, used);
    gram.diagonal().array() += kDamping;
    const Eigen::VectorXd mix =
        gram.llt().solve(residuals_.leftCols(used).transpose() * residual.matrix());
    return -(results_.leftCols(used) * mix);
  }

 private:
  /// Keeps the least squares solvable when the steps become dependent.
  static constexpr double kDamping = 1e-10;

  void remember(const Array& result_step, const Array& residual_step) {
    const double length = residual_step.matrix().norm();
    if (!(length > 0)) return;
    const Index at = count_++ % gram_.cols(), used = std::min(count_, gram_.cols());
    results_.col(at) = result_step / length, residuals_.col(at) = residual_step / length;
    for (Index i = 0; i < used; ++i)
      gram_(at, i) = gram_(i, at) = residuals_.col(i).dot(residuals_.col(at));
  }

  ColMatrix results_, residuals_, gram_;  // of the differences between steps, in a ring
  Array last_result_, last_residual_;
  Index count_ = 0;
};

}  // namespace pcakit
