// Column sums and the scatter matrix of dense data, in one pass.
#pragma once

#include "input/tile_reader.hpp"
#include "matrix/standardised_matrix.hpp"

namespace pcakit {

/// Adds the sums of the `rows` × `cols` matrix B behind `reader` to `sums`, unless that is empty.
/// `weights` belong to the rows of B. Returns Bᵀ·B, which is empty for ScatterPrecision::none.
template <class T>
Scatter accumulate(const TileReader<T>& reader, Index rows, Index cols, const double* weights,
                   ScatterPrecision products, ColumnSums& sums, Threads& threads);

}  // namespace pcakit
