// Sums of rows over clusters and over windows, and a root of their scatter.
//
// A row's score is its factor times [line | 1]. Each function returns a K, of p + 1 columns, for
// which KᵀK = Σ s·sᵀ over the sums s of those scores. The sums are formed a block at a time.
#pragma once

#include "pcakit/inference.hpp"
#include "regression/design_rows.hpp"

namespace pcakit {

/// The sums are those of each of `count` clusters. Rows whose factor is 0 are not read.
Matrix cluster_sums_root(const DesignRows& rows, const Array& factors, const Clusters& clusters,
                         Index count);

/// The sums are those of every `length` neighbours in `order`, and of the shorter runs at its ends.
/// Rows that are l apart share length − l of them.
Matrix window_sums_root(const DesignRows& rows, const Array& factors,
                        const std::vector<Index>& order, Index length);

}  // namespace pcakit
