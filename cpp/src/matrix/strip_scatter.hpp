// The scatter matrix of sparse data in whole vectors, and its column sums, in one pass.
#pragma once

#include "input/sparse_reader.hpp"
#include "matrix/standardised_matrix.hpp"

namespace pcakit {

/// MᵀM, where the reader's lines are the rows of M. The sums of M's columns go to `sums`, and are
/// formed in doubles whatever T is.
///
/// Each entry multiplies a dense strip of the columns before it, zeros included. For 2,000 columns
/// that are an eighth full, that is ten times as fast as multiplying entry by entry.
template <class T>
ColMatrix scatter_by_strips(const SparseReader<T>& reader, ColumnSums& sums, Threads& threads);

}  // namespace pcakit
