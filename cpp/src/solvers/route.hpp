// The cost model: form a matrix, or iterate on the data?
#pragma once

#include "algebra/eigenpairs.hpp"
#include "algebra/products.hpp"
#include "passes/operand.hpp"
#include "pcakit/pca.hpp"

namespace pcakit {

/// Costs are in multiply-adds of the dense kernel. They depend on the data alone, never on the
/// threads, so neither does the route.
class Routes {
 public:
  /// `expected` is how many components are likely to be wanted.
  Routes(const Sample& sample, Index expected, Solver solver, const Promise& promise);

  /// The precision of the first attempt.
  Precision precision() const;

  /// The side of the matrix: the scatter's, or the Gram matrix's if the data is wide.
  Index side() const { return std::min(sample_.rows(), sample_.cols()); }
  bool is_wide() const { return sample_.cols() > sample_.rows(); }
  /// Whether the matrix is kept for more rows to be added to. Only the shape and the solver decide.
  bool keeps_matrix() const;
  bool matrix_fits() const;
  /// Each throws TooLarge if its route does not fit in memory.
  void require_matrix() const;
  void require_basis(Index count) const;

  /// Whether to start by forming that matrix, when `count` components are wanted.
  bool starts_with_matrix(Index count) const;
  /// Whether to form that matrix in floats, though doubles are promised, and then correct it.
  bool starts_with_sketch(Index count) const;
  /// Whether to form it from floats rounded to 16 bits, and keep what then meets their promise.
  bool starts_coarse(Index count) const;
  /// Whether Lanczos on that matrix is likely to beat the dense solver.
  bool iterates_on_matrix(const Dense& matrix, Index count) const;

  /// What Lanczos may spend before the dense route takes over.
  double data_budget(Index count) const;
  double matrix_budget(Index count) const;

  /// Whether Lanczos on the data works with B·Bᵀ rather than Bᵀ·B.
  bool iterates_transposed(Index count) const;

  /// All but its `apply`.
  SymmetricOperator data_operator(Index count, Precision precision) const;
  /// Without a matrix, it serves only to estimate costs.
  SymmetricOperator matrix_operator(const PackedSymmetric* matrix = nullptr) const;

 private:
  double forming_cost(Index count) const;
  double matrix_route_cost(Index count) const;
  double sketch_route_cost(Index count) const;

  const Sample& sample_;
  const Index expected_;
  const Solver solver_;
  const Promise promise_;
};

}  // namespace pcakit
