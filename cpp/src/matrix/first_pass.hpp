// The first pass: means, lengths and, if wanted, the scatter matrix.
#pragma once

#include "matrix/standardised_matrix.hpp"

namespace pcakit {

/// The data is centred near its mean before anything is multiplied, and each column is measured in
/// a power of two that keeps its squares within range.
struct FirstPass {
  /// Throws NonFinite. Falls back from single to full precision if the range of the data needs it.
  /// A caller that has more to do in the same pass gives `measure`, which returns the column sums
  /// of the data so standardised. It is called again whenever the units or the centres change.
  FirstPass(const WeightedData& data, Precision precision, ScatterPrecision products,
            const std::function<ColumnSums(const Standardisation&)>& measure = {});
  /// For data in parts, whose first pass has been made.
  FirstPass(const DataInParts& data, Precision precision);

  /// The centred data with column j multiplied by scale[j].
  Standardisation scaled_by(Array scale) const {
    return {centred.shift, centred.offset, std::move(scale)};
  }

  Standardisation centred;  ///< Gives each column mean 0, in its own unit.
  Array squares;            ///< The sum of squares of each such column.
  Scatter scatter;          ///< The scatter of those columns, if it was asked for.
  Array norms;  ///< The length of each centred column, in the data's units; 0 if min = max.
  Precision precision;

 private:
  void move_to_mean(const Eigen::Ref<const Array>& sums, double weight, Threads& threads);
};

/// The cheapest precision in which the scatter matrix is as accurate as in doubles.
Precision exact_precision(const WeightedData& data);

}  // namespace pcakit
