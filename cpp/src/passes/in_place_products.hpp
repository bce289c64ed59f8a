// Products with a V so thin that packing the data would cost as much as multiplying it.
#pragma once

#include <optional>

#include "passes/operand.hpp"

namespace pcakit {

/// An Operand's products, for B the standardised view or its transpose. Each returns nothing,
/// having done nothing, if the data cannot be read as T where it lies, or if packing it pays.
template <class T>
struct InPlaceProducts {
  std::optional<bool> multiply(const Multiplier& m, const Output& out) const;
  std::optional<NormalProduct> normal(const DenseRef& v, bool gram) const;

  const DataView& view;
  const Standardisation& standardisation;
  bool transposed;
  Team& team;
};

}  // namespace pcakit
