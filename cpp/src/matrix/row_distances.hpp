// What some orthonormal axes leave of each dense row.
#pragma once

#include "input/tile_reader.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

/// The squared lengths of each row b of B in `axes` V and outside them, with a unit for each axis
/// and each column: ‖b·V·diag(score_units)‖² and ‖(b − b·V·Vᵀ)·diag(column_units)‖².
Matrix squared_lengths(const TileReader<double>& reader, Index rows, const MatrixRef& axes,
                       const Array& score_units, const Array& column_units, Threads& threads);

}  // namespace pcakit
