// The inside of a pass over data in parts.
//
// B is the standardised data if its parts are rows, and otherwise its transpose. So each part is
// some rows of B, and every product with B is either a sum or a stack of the parts' own products.
#pragma once

#include "input/data_in_parts.hpp"
#include "matrix/standardised_matrix.hpp"

namespace pcakit {

/// `lengths` is the first pass. Each of the others is the StandardisedMatrix method of that name.
enum class PartStep { lengths, scatter, gram_times, multiply, squares_outside, to_dense };

struct PartTask::Plan {
  PartStep step;
  bool by_rows, centred = true;
  Standardisation standardisation{};
  Precision precision = Precision::full;
  ColMatrix v{};
  bool gram = false;
  Multiplier multiplier{v};  ///< All parts that are rows share its packed forms.
};

struct PartSums::Values {
  PartCensus census;
  bool by_rows = true;
  Moments lengths;  ///< Every column is a target, so the root need be right only for its length.
  Matrix sum, gram;
  std::vector<Matrix> stack;
  double rounding = 0;  ///< Of a scatter matrix.
  double outside = 0;   ///< NaN if some part could not measure it.
};

inline InvalidInput changed_between_passes() {
  return InvalidInput("the data must be the same each time that it is read, but it has changed");
}

}  // namespace pcakit
