// A few eigenpairs to double precision, from a scatter matrix formed in floats at twice the speed.
#pragma once

#include <optional>

#include "algebra/eigenpairs.hpp"
#include "passes/operand.hpp"

namespace pcakit {

/// Corrected beyond those wanted, to show that no other eigenvalue could overtake them.
constexpr Index kSpareVectors = 2;

/// The leading eigenpairs of a matrix.
using MatrixSolver = std::function<Eigenpairs(const Dense& matrix, Index count)>;

struct CorrectedSketch {
  Eigenpairs pairs;
  double residual;  ///< A bound on the largest.
  double squares;   ///< Σ λ² over all eigenvalues, roughly.
};

/// Two passes over B. Returns nothing if the `count` largest pairs cannot be shown to keep the
/// promise.
std::optional<CorrectedSketch> correct_sketch(const Operand& b, Index count, const Promise& promise,
                                              const MatrixSolver& solve);

}  // namespace pcakit
