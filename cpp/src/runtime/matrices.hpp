// Making large matrices.
#pragma once

#include "runtime/platform.hpp"
#include "runtime/range.hpp"

namespace pcakit {

/// A matrix that is about to be written whole.
template <class AnyMatrix>
AnyMatrix unwritten(Index rows, Index cols) {
  AnyMatrix matrix(rows, cols);
  advise_large_pages(matrix.data(), matrix.size() * Index(sizeof(typename AnyMatrix::Scalar)));
  return matrix;
}

template <class AnyMatrix>
AnyMatrix zeros(Index rows, Index cols) {
  auto matrix = unwritten<AnyMatrix>(rows, cols);
  matrix.setZero();
  return matrix;
}

/// The length of each column, with no overflow or underflow in the squares.
inline Array column_lengths(const MatrixRef& m) {
  Array norms = Array::Zero(m.cols());
  for (Index j = 0; m.rows() > 0 && j < m.cols(); ++j) {
    norms[j] = m.col(j).norm();
    if (!(norms[j] > 1e-100 && norms[j] < 1e100)) norms[j] = m.col(j).blueNorm();
  }
  return norms;
}

/// A copy of an expression in the other storage order, made in squares that stay in cache.
template <class AnyMatrix, class Source>
AnyMatrix reordered(const Source& source) {
  constexpr Index kSide = 32;
  auto copy = unwritten<AnyMatrix>(source.rows(), source.cols());
  for (const Range rows : Tiling{{0, copy.rows()}, kSide}) {
    for (const Range cols : Tiling{{0, copy.cols()}, kSide}) {
      copy.block(rows.begin, cols.begin, rows.size(), cols.size()) =
          source.block(rows.begin, cols.begin, rows.size(), cols.size());
    }
  }
  return copy;
}

}  // namespace pcakit
