// Test data, and answers from plain loops that share nothing with the library.
#pragma once

#include "harness.hpp"
#include "pcakit/pcakit.hpp"

namespace pcakit::tests {

template <class T, int Order>
using MatrixOf = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Order>;
template <class T>
using ByRows = MatrixOf<T, Eigen::RowMajor>;
template <class T>
using ByCols = MatrixOf<T, Eigen::ColMajor>;

constexpr Solver kSolvers[] = {Solver::automatic, Solver::power, Solver::lanczos,
                               Solver::covariance_eigh, Solver::full};

/// Independent entries of variance 1.
Matrix noise(Index rows, Index cols, int seed = 0);

/// A few strong factors, noise and non-zero means. Floats hold every entry exactly.
Matrix factors(Index rows, Index cols, int seed = 0);

/// The same with about four entries in five set to zero.
Matrix mostly_zero(Index rows, Index cols);

Matrix times(const Matrix& a, const Matrix& b);
Matrix centred(const Matrix& x);
Matrix plain_covariance(const Matrix& x);

/// The largest difference, relative to the largest expected entry. Infinite for NaN or if the
/// shapes differ.
double difference(const Matrix& actual, const Matrix& expected);

/// The largest entry of rows·rowsᵀ − I.
double orthonormality_error(const Matrix& rows);

PcaOptions keeping(Index components, Solver solver = Solver::automatic);

/// Checks that the model holds eigenpairs of `covariance`, as accurately as promised.
void check_promise(const Pca& model, const Matrix& covariance, bool float32 = false);

/// Every number of a model but those of its report, for comparing bit by bit.
template <class Model>
std::string bits(Model model) {
  model.report = {};
  Archive archive;
  put(archive, model);
  return encode(archive);
}
std::string bits(const Moments& moments);

}  // namespace pcakit::tests
