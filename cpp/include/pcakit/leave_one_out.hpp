// PCR and PLS without each row in turn, from one decomposition of all rows.
#pragma once

#include <vector>

#include "pcakit/types.hpp"

namespace pcakit {

/// Row i describes the models of t targets that are centred and fitted without row i.
struct LeaveOneOut {
  Matrix residuals;  ///< n × (k + 1)·t: row i's errors of prediction with 0, 1, … k components.
  Matrix slopes;     ///< n × t·r, if asked for: the coefficients on the scores, with k components.
  /// Ascending: the rows for which an update would lose digits. Their results are 0: refit them.
  std::vector<Index> doubtful;
  /// n × p, with the slopes of a scaled PLS: each column's length, over its length in all rows.
  Matrix shrinkage{};
};

/// PCR. `scores` (n × r) are those of an unscaled PCA of all rows, on every component that is not
/// null. `targets` (n × t) are centred, and the n `weights` are positive. Takes O(r·k·t) for each
/// row.
PCAKIT_API LeaveOneOut leave_one_out(const Matrix& scores, const Matrix& targets,
                                     const Vector& weights, Index k, bool with_slopes,
                                     const Options& options = {});

/// The same for PLS, which takes O(r·k²·t) for each row.
///
/// To scale the columns afresh in each fold, give the scores of a scaled PCA, and as `axes` (r × p)
/// its components. The slopes are then those on the p scaled columns, and a row takes O(r·p·k·t).
PCAKIT_API LeaveOneOut leave_one_out_pls(const Matrix& scores, const Matrix& targets,
                                         const Vector& weights, Index k, bool with_slopes,
                                         const Matrix& axes = {}, const Options& options = {});

}  // namespace pcakit
