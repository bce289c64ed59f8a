#include "matrix/gram_of_bytes.hpp"

#include "kernels/int16_pairs.hpp"

namespace pcakit {

// Bytes multiply exactly less any whole number near their means. Small counts are left as they are,
// since those multiply fastest.
Scatter gram_of_bytes(const WeightedData& data, const Standardisation& centred, double unit) {
  Standardisation whole = Standardisation::identity(data.cols());
  const Array nearest = (centred.shift + centred.offset).round();
  whole.shift = (nearest >= 0 && nearest <= kLargestInQuad).select(0.0, nearest);
  Scatter gram = standardise(data, std::move(whole), true)
                     ->scatter(Precision::single, nullptr, ScatterPrecision::bytes);
  // Centring the data's columns centres both the rows and the columns of its Gram matrix.
  ColMatrix& g = gram.matrix;
  const Array means = g.colwise().mean(), halves = means - means.mean() / 2;
  const double before = g.trace() * square(unit);
  for (Index j = 0; j < g.cols(); ++j)
    g.col(j) = (g.col(j).array() - (halves + halves[j])) * square(unit);
  if (g.trace() > 0) gram.rounding = std::max(gram.rounding, 2 * kEpsilon * before / g.trace());
  return gram;
}

}  // namespace pcakit
