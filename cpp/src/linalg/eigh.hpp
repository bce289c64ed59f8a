// The dense symmetric eigensolver: the one place that chooses among its implementations.
#pragma once

#include "linalg/eigenpairs.hpp"
#include "linalg/tridiagonal.hpp"

namespace pcakit {

/// A symmetric matrix, reduced once for any number of requests. The matrix must outlive it.
class Eigenproblem {
 public:
  Eigenproblem(const ColMatrix& matrix, Threads& threads);

  /// All of the values, and the vectors of the `count` largest. With `float_vectors`, those
  /// that suit_floats() have only the digits of floats.
  Eigenpairs solve(Index count, bool float_vectors = false) const;

 private:
  const ColMatrix& matrix_;
  Threads& threads_;
  Lapack lapack_{nullptr};
  double scale_ = 1;
  std::optional<Tridiagonal> reduced_;
};

inline Eigenpairs eigh(const ColMatrix& matrix, Index count, Threads& threads) {
  return Eigenproblem(matrix, threads).solve(count);
}

/// An Eigenproblem of a scatter matrix that leaves out the zeros of constant columns.
class NonzeroEigenproblem {
 public:
  NonzeroEigenproblem(const ColMatrix& matrix, Threads& threads);
  NonzeroEigenproblem(const NonzeroEigenproblem&) = delete;

  Eigenpairs solve(Index count, bool float_vectors = false) const;

 private:
  bool is_whole() const { return Index(active_.size()) == size_; }

  Index size_;
  std::vector<Index> active_;
  ColMatrix compact_;
  std::optional<Eigenproblem> problem_;
};

/// eigh() by the caller's LAPACK, to which it hands a large matrix.
Eigenpairs lapack_eigh(ColMatrix matrix, Index count, const Lapack& lapack);

/// The time of eigh(), in multiply-adds of the kernel.
double eigh_cost(Index size, Index count);

}  // namespace pcakit
