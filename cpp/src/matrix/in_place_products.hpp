// Products with a V so thin that packing the data would cost as much as multiplying it.
#pragma once

#include <optional>

#include "matrix/standardised_matrix.hpp"

namespace pcakit {

/// The products of B, the standardised view or its transpose, read where it lies. Each does and
/// returns nothing if the data needs a cast to T, or if packing it pays.
template <class T>
struct InPlaceProducts {
  std::optional<bool> multiply(const Multiplier& m, const Output& out) const;
  std::optional<GramProduct> gram_times(const MatrixRef& v, bool gram) const;

  const DataView& view;
  const Standardisation& standardisation;
  bool transposed;
  Threads& threads;
};

}  // namespace pcakit
