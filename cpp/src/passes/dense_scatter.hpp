// Column sums and the scatter matrix of dense data, in one pass.
#pragma once

#include "data/tile_reader.hpp"
#include "passes/operand.hpp"

namespace pcakit {

/// Adds the sums of the `rows` × `cols` matrix B behind `reader` to `sums`. `weights` belong to the
/// rows of B. Returns Bᵀ·B if `products`, else an empty matrix.
template <class T>
Dense accumulate(const TileReader<T>& reader, Index rows, Index cols, const double* weights,
                 bool products, ColumnSums& sums, Team& team);

}  // namespace pcakit
