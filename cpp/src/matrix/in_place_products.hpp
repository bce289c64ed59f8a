// Products with a V so thin that packing the data would cost as much as multiplying it.
#pragma once

#include <optional>

#include "matrix/standardised_matrix.hpp"

namespace pcakit {

/// The products of B, the standardised view or its transpose, read where it lies. Each returns
/// nothing, having done nothing, if the data cannot be read as T where it lies, or if packing it
/// pays.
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
