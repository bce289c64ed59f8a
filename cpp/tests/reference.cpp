#include "reference.hpp"

#include "linalg/eigenpairs.hpp"

namespace pcakit::tests {

Matrix noise(Index rows, Index cols, int seed) { return Random(seed).matrix(rows, cols); }

Matrix factors(Index rows, Index cols, int seed) {
  Matrix mixing = noise(6, cols, seed + 100);
  for (Index i = 0; i < mixing.rows(); ++i) mixing.row(i) *= std::pow(0.6, double(i)) * 4;
  Matrix x = times(noise(rows, 6, seed + 200), mixing);
  const Matrix extra = noise(rows, cols, seed);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < cols; ++j) {
      x(i, j) = std::round(4096 * (x(i, j) + 0.3 * extra(i, j) + double(j % 7))) / 4096;
    }
  }
  return x;
}

Matrix mostly_zero(Index rows, Index cols) {
  return (noise(rows, cols, 9).array() > 1).select(factors(rows, cols), 0.0);
}

Matrix times(const Matrix& a, const Matrix& b) {
  Matrix product = Matrix::Zero(a.rows(), b.cols());
  const Index width = b.cols();
  for (Index i = 0; i < a.rows(); ++i) {
    double* to = product.data() + i * width;
    for (Index k = 0; k < a.cols(); ++k) {
      const double factor = a(i, k), *from = b.data() + k * width;
      for (Index j = 0; j < width; ++j) to[j] += factor * from[j];
    }
  }
  return product;
}

Matrix centred(const Matrix& x) {
  const Matrix mean = times(Matrix::Ones(1, x.rows()), x) / double(x.rows());
  return x.rowwise() - mean.row(0);
}

Matrix plain_covariance(const Matrix& x) {
  const Matrix deviations = centred(x);
  return times(deviations.transpose(), deviations) / double(x.rows() - 1);
}

double difference(const Matrix& actual, const Matrix& expected) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) return kInfinity;
  double error = 0, largest = 0;
  for (Index i = 0; i < actual.size(); ++i) {
    const double gap = std::abs(actual.data()[i] - expected.data()[i]);
    if (std::isnan(gap)) return kInfinity;
    error = std::max(error, gap), largest = std::max(largest, std::abs(expected.data()[i]));
  }
  return error == 0 ? 0 : error / largest;
}

double orthonormality_error(const Matrix& rows) {
  return difference(times(rows, rows.transpose()), Matrix::Identity(rows.rows(), rows.rows()));
}

PcaOptions keeping(Index components, Solver solver) {
  PcaOptions options;
  options.components = components;
  options.solver = solver;
  return options;
}

void check_promise(const Pca& model, const Matrix& covariance, bool float32) {
  const Matrix images = times(model.components, covariance);
  const double largest = model.explained_variance[0];
  for (Index i = 0; i < images.rows(); ++i) {
    const double value = model.explained_variance[i];
    const double residual = (images.row(i) - value * model.components.row(i)).norm();
    CHECK_AT_MOST(residual,
                  float32 ? 1e-4 * value + 1e-6 * largest : 1e-8 * value + 1e-13 * largest);
    CHECK(i == 0 || value <= model.explained_variance[i - 1]);
  }
  CHECK_AT_MOST(orthonormality_error(model.components), float32 ? 1e-5 : 1e-12);
  const double share = largest / covariance.trace();
  CHECK_AT_MOST(std::abs(model.explained_variance_ratio[0] - share), float32 ? 1e-4 : 1e-8);
}

std::string bits(const Moments& moments) {
  const Moments::Totals& totals = moments.totals();
  const Matrix counts{{double(totals.count), double(totals.dropped), totals.weight}};
  return encode({{"root", Matrix(moments.root())},
                 {"mean", Matrix(totals.mean.high)},
                 {"mean_low", Matrix(totals.mean.low)},
                 {"counts", counts}});
}

}  // namespace pcakit::tests
