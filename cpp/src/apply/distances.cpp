// How far rows lie within a PCA's components, and from them.
#include "matrix/row_distances.hpp"
#include "pcakit/pca.hpp"

namespace pcakit {

Matrix Pca::distances(const DataView& x, const Options& options, bool original_units,
                      Weights weights) const {
  const Index k = components.rows(), p = components.cols();
  if (x.sparse() || x.cols() != p)
    throw InvalidInput(text("X must be dense, with ", p, " columns"));
  Threads threads(options);
  const Standardisation standardisation{mean.high, mean.low, scale.cwiseInverse()};
  const TileReader<double> reader(x, standardisation, false);
  // With every component kept, what is left is rounding.
  const Array units = (original_units ? scale : Vector::Ones(p)) * double(k < p);
  Matrix result = squared_lengths(reader, x.rows(), components.transpose(),
                                  reciprocal(score_deviation), units, threads);
  if (!result.allFinite()) complete_rows(x, options, weights);
  return result;
}

}  // namespace pcakit
