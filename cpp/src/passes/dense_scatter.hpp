// Column sums and the scatter matrix of dense data, in one pass.
#pragma once

#include "data/tile_reader.hpp"
#include "passes/operand.hpp"

namespace pcakit {

/// Adds the sums of the `rows` × `cols` matrix B behind `reader` to `sums`, unless that is empty.
/// `weights` belong to the rows of B. Returns Bᵀ·B, which is empty for Products::none.
template <class T>
Scatter accumulate(const TileReader<T>& reader, Index rows, Index cols, const double* weights,
                   Products products, ColumnSums& sums, Team& team);

}  // namespace pcakit
