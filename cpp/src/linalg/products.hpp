// Threaded products of ordinary matrices, as opposed to the caller's data.
#pragma once

#include "runtime/threads.hpp"

namespace pcakit {

/// A·B, for a tall A.
ColMatrix product(const MatrixRef& a, const MatrixRef& b, Threads& threads);

/// Aᵀ·B, for tall A and B.
ColMatrix inner_product(const MatrixRef& a, const MatrixRef& b, Threads& threads);

/// x ← x − V·Vᵀ·x, for an orthonormal `basis` V. Returns the parts Vᵀ·x that it took out.
ColMatrix project_out(const MatrixRef& basis, Eigen::Ref<ColMatrix> x, Threads& threads);

}  // namespace pcakit
