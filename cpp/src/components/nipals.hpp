// The steps of partial least squares, for any matrix that can be multiplied.
#pragma once

#include "runtime/threads.hpp"

namespace pcakit {

/// A matrix A with AᵀA the scatter of the scaled columns: the rows, their root, or those of a fold.
/// Its longest column has a length near 1.
class PlsMatrix {
 public:
  virtual ~PlsMatrix() = default;

  /// A·w
  virtual ColMatrix times(const ColMatrix& w) const = 0;
  /// Aᵀ·Y
  virtual ColMatrix transposed_times(const ColMatrix& y) const = 0;
  /// The length of each column.
  virtual const Array& lengths() const = 0;
  /// Whether the rounding of the data may be all that there is to component number `step`. Its
  /// score A·direction has length 1, and makes at most this `cosine` with the targets' residuals.
  virtual bool is_rounding(const Array& direction, double cosine, Index step) const = 0;
};

/// The first `count` columns of each matrix belong to the components that were found.
struct PlsSteps {
  Index count;
  ColMatrix weights;     ///< p × k, orthonormal.
  ColMatrix directions;  ///< p × k
  ColMatrix scores;      ///< A·directions, orthonormal.
  ColMatrix effects;     ///< t × k: Yᵀ·scores
  Array score_norms;     ///< k: the length that each score had, for a weight of length 1.
  Array residual_norms;  ///< t
};

/// Up to k components, and fewer if those already give least squares.
///
/// This is NIPALS without its deflation of A. Each weight is orthogonalised against the weights
/// before it, and each score against the scores, so no error builds up and no condition number is
/// squared. Signs are such that each component's largest effect is positive.
PlsSteps nipals(const PlsMatrix& a, ColMatrix y, Index k, Threads& threads);

}  // namespace pcakit
