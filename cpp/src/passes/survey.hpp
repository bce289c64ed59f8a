// The first pass: means, lengths and, if wanted, the scatter matrix.
#pragma once

#include "passes/operand.hpp"
#include "pcakit/moments.hpp"

namespace pcakit {

/// The data is centred near its mean before anything is multiplied, and each column is measured in
/// a power of two that keeps its squares within range.
struct Survey {
  /// Throws NonFinite. Falls back from single to full precision if the range of the data needs it.
  Survey(const Sample& sample, Precision precision, Products products);

  /// The centred data with column j multiplied by scale[j].
  Standardisation scaled_by(Array scale) const {
    return {centred.shift, centred.offset, std::move(scale)};
  }

  Standardisation centred;  ///< To mean 0, in the columns' units.
  Array squares;            ///< Of each column of that matrix.
  Scatter scatter;          ///< Of that matrix; empty unless asked for.
  Array norms;  ///< The length of each centred column, in the data's units; 0 if min = max.
  Precision precision;

 private:
  void move_to_mean(const Eigen::Ref<const Array>& sums, double weight);
};

/// The cheapest precision in which a Survey with the scatter matrix is as good as in double.
Precision exact_precision(const Sample& sample);

/// What Moments holds besides its root. Whole numbers count as exact unless the survey itself
/// rounded to floats.
Moments::Totals totals_of(const Sample& sample, const Survey& survey);

}  // namespace pcakit
