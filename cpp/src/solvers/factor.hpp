// The R of a QR factorisation, at the speed of the scatter matrix.
#pragma once

#include "passes/operand.hpp"

namespace pcakit {

/// F with FᵀF = BᵀB, one row for each independent column, and upper triangular but for the order of
/// its columns. Every singular value is good to 10 digits, or to a few ε of the columns' lengths.
///
/// This is Cholesky QR with reorthogonalisation. Columns that `scatter` resolves cost nothing more.
/// The others are regressed on those, and their residuals are measured in a further pass.
Dense triangular_factor(const Operand& b, Dense scatter);

/// The same from `scatter` alone: only as accurate as it is.
Dense scatter_root(Dense scatter, Team& team);

}  // namespace pcakit
