// All that the choice of a route depends on. It leaves out the threads, so results do too.
#pragma once

#include "accuracy/promise.hpp"
#include "pcakit/pca.hpp"

namespace pcakit {

/// What each column of the centred data is multiplied by. Unless the columns are brought to length
/// one, a further power of two keeps their squares in range. The result is the matrix A.
struct Scaling {
  /// The multipliers of columns of these lengths.
  Array of_columns(const Array& norms) const {
    const Array scale = to_length_one ? reciprocal(norms) : Array(Array::Ones(norms.size()));
    return factors.size() > 0 ? Array(scale * factors) : scale;
  }

  bool to_length_one = false;
  Array factors{};  ///< If it is not empty, each column's further factor.
};

/// The size and the storage of some data. "The matrix" is its scatter matrix AᵀA, or its Gram
/// matrix A·Aᵀ if it is wide.
struct Shape {
  Index side() const { return std::min(rows, cols); }
  bool is_wide() const { return cols > rows; }
  /// The memory for forming the matrix and solving it densely.
  double matrix_bytes() const { return 40 * square(double(side())); }
  /// Whether a fit keeps the moments, so that more rows can be added to it.
  static bool keeps_moments(Index n, Index p, Solver solver) {
    return p <= std::min(n, kWidestKeptScatter) && solver != Solver::lanczos;
  }
  bool keeps_moments(Solver solver) const {
    return parts == 0 && keeps_moments(rows, cols, solver);
  }
  /// The matrix is a sum over the longer side, so parts must cut that one.
  bool can_form_matrix() const { return parts == 0 || by_rows != is_wide(); }

  Index rows, cols;
  Index used_rows;     ///< Those of weight above 0.
  Index parts;         ///< 0, unless the data is read in parts.
  double entries;      ///< Those that are stored.
  double mean_weight;  ///< Of the used rows.
  bool sparse, by_rows;
  bool is_root;  ///< Whether the rows are the few that stand in for the data in its moments.
  bool bytes;    ///< Whether the matrix is a product of bytes.
  bool floats_in_place, doubles_in_place;  ///< Whether passes can read it without a cast.
  bool matrix_fits;                        ///< Whether it can be formed, and in memory.
};

/// What is asked of the eigensolvers.
struct Request {
  Index count;  ///< How many of the leading eigenpairs.
  Solver solver;
  Promise promise;
  std::uint64_t seed = 0;
};

}  // namespace pcakit
