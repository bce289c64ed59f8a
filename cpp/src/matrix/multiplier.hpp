// The small side of a product with the data.
#pragma once

#include "runtime/common.hpp"
#include "runtime/memo.hpp"

namespace pcakit {

/// The V and the bias of B·V + biasᵀ, for any data that is standardised in one way. It keeps each
/// layout that a pass gives them, so that the next product can start at once.
struct Multiplier {
  /// `factor` must outlive this.
  Multiplier(const MatrixRef& factor, Array added)
      : v(factor.data(), factor.rows(), factor.cols(), {factor.outerStride()}),
        bias(std::move(added)) {}
  explicit Multiplier(const MatrixRef& factor) : Multiplier(factor, Array::Zero(factor.cols())) {}

  const Eigen::Map<const ColMatrix, 0, Eigen::OuterStride<>> v;
  const Array bias;
  Memo forms;
};

}  // namespace pcakit
