// The matrix types used inside the library, and small helpers on them.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <limits>
#include <sstream>
#include <string>

#include "pcakit/errors.hpp"
#include "runtime/tuning.hpp"

#define PCAKIT_INLINE inline __attribute__((always_inline))

namespace pcakit {

// Aligned, so that vectorised sums split, and round, the same way on every run.
// To give a matrix that is not empty another size, move into it: `m = ColMatrix(expression)`.
// Eigen's resizing frees first, and so frees twice if the allocation then fails.
using ColMatrix = Eigen::MatrixXd;
using Array = Eigen::ArrayXd;
using MatrixRef = Eigen::Ref<const ColMatrix>;

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }
constexpr double square(double x) { return x * x; }

/// 1/x, with 0 for 0.
inline Array reciprocal(const Array& x) { return (x > 0).select(x.inverse(), 0.0); }

/// Whether test(j) holds for any j under `count`. With no early exit, it vectorises.
template <class Test>
bool any_up_to(Index count, const Test& test) {
  Index found = 0;
  for (Index j = 0; j < count; ++j) found += test(j);
  return found > 0;
}

/// Faster than allFinite(), which does not vectorise.
inline bool all_finite(const Eigen::Ref<const Array>& x) {
  return !any_up_to(x.size(), [values = x.data()](Index j) { return values[j] - values[j] != 0; });
}

/// The power of two that brings x > 0 near 1. Multiplying by it is exact.
inline double unit_for(double x) {
  return std::ldexp(1.0, std::max(-1000, std::min(1000, -std::ilogb(x))));
}

/// m ← diag(s)·m·diag(s)
inline void scale_both_sides(ColMatrix& m, const Array& s) {
  for (Index j = 0; j < m.cols(); ++j) m.col(j).array() = m.col(j).array() * s * s[j];
}

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

}  // namespace pcakit
