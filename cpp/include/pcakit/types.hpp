// The matrix types of results, and what every call takes and reports.
#pragma once

#include <Eigen/Core>
#include <functional>
#include <string>

#define PCAKIT_API __attribute__((visibility("default")))

namespace pcakit {

using Index = Eigen::Index;

// Eigen's aligned allocator depends on the -m flags. These types use plain malloc, so a program
// can own results from a library that was built for another instruction set.
using Matrix =
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor | Eigen::DontAlign>;
using Vector = Eigen::Matrix<double, Eigen::Dynamic, 1, Eigen::DontAlign>;

/// LAPACK's symmetric eigensolver, with 32-bit integers.
struct Lapack {
  void (*dsyevd)(const char* jobz, const char* uplo, const int* n, double* a, const int* lda,
                 double* w, double* work, const int* lwork, int* iwork, const int* liwork,
                 int* info);
};

/// How far the current pass over the data has come.
struct Progress {
  Index pass;       ///< Counts from 1.
  double fraction;  ///< From 0 to 1.
};

/// What to do with a row that holds a NaN. Infinity is always an error.
enum class Missing {
  raise,  ///< Throw NonFinite.
  drop,   ///< Leave the row out of a fit; give it NaN results when a model is applied.
};

/// Options of every call that reads data.
struct Options {
  /// The most threads to use; 0 means default_threads(). Results do not depend on it.
  int threads = 0;
  Missing missing = Missing::raise;
  /// Called on the calling thread between blocks of work. Return false to throw Cancelled.
  std::function<bool(Progress)> progress;
  /// Asked for LAPACK when a dense eigenproblem of 3,000 rows or more comes up.
  std::function<Lapack()> lapack;
  /// If `threads` is 0, asked for a further limit when a call is about to start threads.
  std::function<int()> thread_limit;
  /// Whether Moments of float32 data, and a PCA of them, need keep only PCA's promise for float32.
  /// That takes half the time, but leaves too few digits for least squares.
  bool float32_moments = false;
};

/// How a fit was computed.
struct Report {
  std::string solver;           ///< The route; hand-overs are joined by " -> ".
  Index passes = 0;             ///< Reads of the data.
  int threads = 1;              ///< Threads that took part.
  std::string instruction_set;  ///< Of the build that computed the fit.
  Index rows_dropped = 0;       ///< Under Missing::drop.
  double residual = 0;          ///< PCA: the estimate of max ‖Cv − λv‖ / λ₁ that was checked.
  double condition = 0;    ///< Least squares: Frobenius condition number of the scaled columns.
  bool in_floats = false;  ///< Moments: whether Options::float32_moments took effect.
};

/// The CPUs that this process may use, within its affinity, cgroup quota and OMP_NUM_THREADS.
PCAKIT_API int default_threads();

/// "avx512", "avx2", "neon" or "baseline": what this library was compiled for.
PCAKIT_API const char* instruction_set();

}  // namespace pcakit
