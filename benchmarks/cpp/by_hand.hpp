// What a user of Eigen writes without pcakit. Eigen runs all of it on one thread.
#pragma once

#include <Eigen/Core>

namespace by_hand {

/// The k largest variances: centre, then SelfAdjointEigenSolver on the scatter matrix, or on the
/// Gram matrix if that is smaller. Both are faster than BDCSVD of the data.
template <class T>
Eigen::VectorXd pca(const Eigen::MatrixX<T>& x, Eigen::Index k);

/// Scores along the rows of `components`.
Eigen::MatrixXd transform(const Eigen::MatrixXd& x, const Eigen::VectorXd& mean,
                          const Eigen::MatrixXd& components);

/// The coefficients: centre, then colPivHouseholderQr.
Eigen::VectorXd least_squares(const Eigen::MatrixXd& x, const Eigen::VectorXd& y);

}  // namespace by_hand
