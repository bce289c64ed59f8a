#include "algebra/bisection.hpp"

#include "kernels/simd.hpp"
#include "runtime/range.hpp"

namespace pcakit {
namespace {

/// Enough vectors of shifts to keep the divider busy.
constexpr Index kChains = 4, kShifts = kChains * kLanes<double>;
using Shifts = Eigen::Array<double, kShifts, 1>;

/// Sturm: T − x has as many eigenvalues above zero as positive pivots. A pivot of 0 makes the next
/// one −∞, which counts correctly as long as no link is 0.
Shifts count_above(const Array& diagonal, const Array& link_squares, const Shifts& x) {
  using V = Vec<double>;
  V shift[kChains], pivot[kChains];
  decltype(V{} < 0) negative[kChains] = {};  // comparisons give −1
  for (Index c = 0; c < kChains; ++c) {
    shift[c] = load<V>(&x[c * kLanes<double>]), pivot[c] = V{} + kInfinity;
  }
  for (Index i = 0; i < diagonal.size(); ++i) {
#pragma GCC unroll 4
    for (Index c = 0; c < kChains; ++c) {
      pivot[c] = (diagonal[i] - shift[c]) - link_squares[i] / pivot[c];
      negative[c] += pivot[c] < 0;
    }
  }
  Shifts counts;
  for (Index s = 0; s < kShifts; ++s) {
    counts[s] = double(diagonal.size() + negative[s / kLanes<double>][s % kLanes<double>]);
  }
  return counts;
}

/// The eigenvalues at these positions from the top. Spare shifts cut each interval in more places.
Array bisect(const Array& diagonal, const Array& link_squares, Range wanted, double bound) {
  const Index count = wanted.size(), cuts = kShifts / count;
  Array low = Array::Constant(count, -bound);
  Shifts x = Shifts::Zero();
  double width = 2 * bound;
  while (width > kEpsilon / 8 * bound) {
    width /= double(cuts + 1);
    for (Index j = 0; j < count; ++j) {
      for (Index c = 0; c < cuts; ++c) x[j * cuts + c] = low[j] + double(c + 1) * width;
    }
    const Shifts above = count_above(diagonal, link_squares, x);
    for (Index j = 0; j < count; ++j) {
      for (Index s = j * cuts; s < (j + 1) * cuts; ++s) {
        low[j] = above[s] > double(wanted.begin + j) ? x[s] : low[j];
      }
    }
  }
  return low + width / 2;
}

/// Fernando's twisted factorisation: eliminate T − λ from both ends, and solve outwards from the
/// row where what is left is smallest.
void find_vector(const Array& diagonal, const Array& links, double lambda,
                 Eigen::Ref<Eigen::VectorXd> z) {
  const Index n = diagonal.size();
  const auto nonzero = [](double pivot) { return std::abs(pivot) < 1e-40 ? 1e-40 : pivot; };
  Array down(n), up(n);  // the multipliers
  double top = diagonal[0] - lambda, bottom = diagonal[n - 1] - lambda;
  z = diagonal - lambda;
  for (Index i = 0, j = n - 2; j >= 0; ++i, --j) {
    down[i] = links[i] / nonzero(top), up[j] = links[j] / nonzero(bottom);
    top = (diagonal[i + 1] - lambda) - down[i] * links[i];
    bottom = (diagonal[j] - lambda) - up[j] * links[j];
  }
  z.tail(n - 1).array() -= down.head(n - 1) * links;
  z.head(n - 1).array() -= up.head(n - 1) * links;
  Index twist = 0;
  z.cwiseAbs().minCoeff(&twist);
  // Entries that fade away are cut off, since subnormal numbers are slow.
  const auto kept = [](double x) { return std::abs(x) < 1e-100 ? 0 : x; };
  z[twist] = 1;
  for (Index i = twist; i-- > 0;) z[i] = kept(-down[i] * z[i + 1]);
  for (Index i = twist; i + 1 < n; ++i) z[i + 1] = kept(-up[i] * z[i]);
}

double residual(const Array& diagonal, const Array& links, double lambda,
                const Eigen::Ref<const Array>& z) {
  Array image = (diagonal - lambda) * z;
  image.head(links.size()) += links * z.tail(links.size());
  image.tail(links.size()) += links * z.head(links.size());
  return image.matrix().norm();
}

}  // namespace

std::optional<Eigenpairs> leading_by_bisection(const Array& diagonal, const Array& links,
                                               Index count) {
  const Index n = diagonal.size();
  const double bound = diagonal.abs().maxCoeff() + 2 * links.abs().maxCoeff();
  if (!(bound > 0 && bound < kInfinity)) return std::nullopt;
  Array link_squares(n);
  link_squares << 1, links.square().max(1e-80);
  Eigenpairs pairs{Array(count), Dense(n, count)};
  for (const Range some : Tiling{{0, count}, kShifts}) {
    pairs.values.segment(some.begin, some.size()) = bisect(diagonal, link_squares, some, bound);
  }

  // Vectors lean towards each other by ε over their gap. Taking that out leaves residuals small.
  for (Index j = 0; j < count; ++j) {
    const double lambda = pairs.values[j];
    if (j > 0 && pairs.values[j - 1] - lambda < 1e-11 * bound) return std::nullopt;
    auto z = pairs.vectors.col(j);
    find_vector(diagonal, links, lambda, z);
    z -= pairs.vectors.leftCols(j) * (pairs.vectors.leftCols(j).transpose() * z);
    z.normalize();
    if (!(residual(diagonal, links, lambda, z.array()) < 16 * kEpsilon * pairs.values[0]))
      return std::nullopt;
  }
  return pairs;
}

}  // namespace pcakit
