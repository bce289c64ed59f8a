// B·V for a V so thin that packing the data would cost as much as multiplying it.
#pragma once

#include <optional>

#include "data/standardisation.hpp"
#include "pcakit/data.hpp"
#include "runtime/team.hpp"

namespace pcakit {

/// out = B·V + biasᵀ, where B is the standardised view or its transpose. Returns whether all of it
/// is finite; or nothing, having done nothing, if the data cannot be read as T where it lies, or if
/// packing it pays.
template <class T>
std::optional<bool> in_place_multiply(const DataView& view, const Standardisation& s,
                                      bool transposed, const DenseRef& v, const Array& bias,
                                      const Output& out, Team& team);

}  // namespace pcakit
