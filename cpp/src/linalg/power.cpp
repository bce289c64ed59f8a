#include "linalg/power.hpp"

#include "linalg/products.hpp"

namespace pcakit {

std::optional<Eigenpairs> power_iteration(const SymmetricOperator& c, Index count, Random& random,
                                          Threads& threads) {
  constexpr int kMostSteps = 2000;
  // Relative to λ₁, since what one vector gets wrong shows in the residuals of all later ones.
  constexpr double kResidual = 1e-14;

  Eigenpairs found{Array::Zero(count), ColMatrix(c.size, count)};
  for (Index k = 0; k < count; ++k) {
    // Deflation: remove the directions already found. Twice, since rounding puts some back.
    const auto deflated = [&, k](ColMatrix v) {
      for (int i = 0; i < 2; ++i) project_out(found.vectors.leftCols(k), v, threads);
      return Eigen::VectorXd(v);
    };
    // A fixed start, such as all ones, can be orthogonal to the answer. A random one is not.
    Eigen::VectorXd v = deflated(random.matrix(c.size, 1)).normalized();
    for (int step = 0;; ++step) {
      const Eigen::VectorXd image = deflated(c.apply(v));
      found.values[k] = v.dot(image);
      // The eigenvalue settles long before the vector does, so only the residual can tell.
      if ((image - found.values[k] * v).norm() <= kResidual * found.values[0]) break;
      if (step == kMostSteps) return std::nullopt;
      v = image.normalized();
      threads.monitor.checkpoint(double(k) / double(count));
    }
    found.vectors.col(k) = v;
  }
  found.sort();
  return found;
}

}  // namespace pcakit
