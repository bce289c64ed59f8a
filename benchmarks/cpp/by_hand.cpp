#include "by_hand.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/QR>

namespace by_hand {
namespace {

template <class T>
Eigen::MatrixX<T> centred(const Eigen::MatrixX<T>& x) {
  const Eigen::RowVectorX<T> mean = x.colwise().mean();
  return x.rowwise() - mean;
}

}  // namespace

template <class T>
Eigen::VectorXd pca(const Eigen::MatrixX<T>& x, Eigen::Index k) {
  const Eigen::MatrixX<T> deviations = centred(x);
  const Eigen::Index side = std::min(x.rows(), x.cols());
  Eigen::MatrixX<T> products = Eigen::MatrixX<T>::Zero(side, side);
  auto lower = products.template selfadjointView<Eigen::Lower>();
  if (side == x.cols()) {
    lower.rankUpdate(deviations.transpose());
  } else {
    lower.rankUpdate(deviations);
  }
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixX<T>> solver(products);
  return solver.eigenvalues().tail(k).reverse().template cast<double>() / double(x.rows() - 1);
}

template Eigen::VectorXd pca(const Eigen::MatrixXf&, Eigen::Index);
template Eigen::VectorXd pca(const Eigen::MatrixXd&, Eigen::Index);

Eigen::MatrixXd transform(const Eigen::MatrixXd& x, const Eigen::VectorXd& mean,
                          const Eigen::MatrixXd& components) {
  return (x.rowwise() - mean.transpose()) * components.transpose();
}

Eigen::VectorXd least_squares(const Eigen::MatrixXd& x, const Eigen::VectorXd& y) {
  const Eigen::VectorXd deviations = y.array() - y.mean();
  return centred(x).colPivHouseholderQr().solve(deviations);
}

}  // namespace by_hand
