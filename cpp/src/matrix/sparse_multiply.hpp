// B·V for sparse data in either layout. Each returns whether the result is finite.
#pragma once

#include "input/sparse_reader.hpp"
#include "matrix/multiplier.hpp"

namespace pcakit {

/// out = B·V + biasᵀ, where the reader's lines are the rows of B.
template <class T>
bool multiply_lines(const SparseReader<T>& reader, const Multiplier& m, const Output& out,
                    Threads& threads);

/// out = B·V + biasᵀ, where the reader's lines are the columns of B.
template <class T>
bool multiply_across_lines(const SparseReader<T>& reader, const Multiplier& m, const Output& out,
                           Threads& threads);

}  // namespace pcakit
