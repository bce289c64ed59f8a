// All that the choice of a route depends on. It leaves out the threads, so results do too.
#pragma once

#include "accuracy/promise.hpp"
#include "pcakit/pca.hpp"

namespace pcakit {

/// The size and the storage of some data. "The matrix" is its scatter matrix AᵀA, or its Gram
/// matrix A·Aᵀ if it is wide.
struct Shape {
  Index side() const { return std::min(rows, cols); }
  bool is_wide() const { return cols > rows; }
  /// The memory for forming the matrix and solving it densely.
  double matrix_bytes() const { return 40 * square(double(side())); }
  /// Whether a fit keeps the moments, so that more rows can be added to it.
  bool keeps_moments(Solver solver) const {
    return !is_wide() && cols <= kWidestKeptScatter && solver != Solver::lanczos;
  }

  Index rows, cols;
  Index used_rows;     ///< Those of weight above 0.
  double entries;      ///< Those that are stored.
  double mean_weight;  ///< Of the used rows.
  bool sparse, by_rows;
  bool is_root;  ///< Whether the rows are the few that stand in for the data in its moments.
  bool bytes;    ///< Whether the matrix is a product of bytes.
  bool floats_in_place, doubles_in_place;  ///< Whether passes can read it without a cast.
  bool matrix_fits;                        ///< In memory.
};

/// What is asked of the eigensolvers.
struct Request {
  Index count;  ///< How many of the leading eigenpairs.
  Solver solver;
  Promise promise;
  std::uint64_t seed = 0;
};

}  // namespace pcakit
