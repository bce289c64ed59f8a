// B·V for sparse data in either layout. Each returns whether the result is finite.
#pragma once

#include "data/line_reader.hpp"
#include "passes/multiplier.hpp"

namespace pcakit {

/// out = B·V + biasᵀ, where the reader's lines are the rows of B.
template <class T>
bool multiply_lines(const LineReader<T>& reader, const Multiplier& m, const Output& out,
                    Team& team);

/// The same, where they are its columns.
template <class T>
bool multiply_across_lines(const LineReader<T>& reader, const Multiplier& m, const Output& out,
                           Team& team);

}  // namespace pcakit
