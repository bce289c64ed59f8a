// Threaded products of matrices of our own.
#pragma once

#include "kernels/panels.hpp"
#include "runtime/team.hpp"

namespace pcakit {

/// A·B, for a tall A.
Dense product(const DenseRef& a, const DenseRef& b, Team& team);

/// Aᵀ·B, for tall A and B.
Dense inner_product(const DenseRef& a, const DenseRef& b, Team& team);

/// A symmetric matrix, packed once for many products.
class PackedSymmetric {
 public:
  PackedSymmetric(const Dense& matrix, Team& team) : matrix_(matrix), team_(team) {}
  Dense times(const DenseRef& v) const;

 private:
  Panels<double> matrix_;
  Team& team_;
};

}  // namespace pcakit
