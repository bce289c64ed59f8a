// B·V for dense data of any type and layout, and a V of any width.
#pragma once

#include "input/tile_reader.hpp"
#include "matrix/multiplier.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

/// out = B·V + biasᵀ, where `reader` reads B. Returns whether all of it is finite.
template <class T>
bool packed_multiply(const TileReader<T>& reader, const Multiplier& m, const Output& out,
                     Threads& threads);

}  // namespace pcakit
