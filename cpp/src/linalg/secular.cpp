#include "linalg/secular.hpp"

#include "kernels/simd.hpp"

namespace pcakit {
namespace {

struct Terms {
  double value, slope;
};

/// Σ wⱼ / (dⱼ − λ) and its derivative, for λ = pole + offset.
Terms sum_terms(const double* d, const double* w, Index count, double pole, double offset) {
  using V = Vec<double>;
  V values{}, slopes{};
  Terms sum{0, 0};
  const auto add = [&](auto dj, auto wj, auto& value, auto& slope) {
    const auto inverse = 1 / ((dj - pole) - offset), term = wj * inverse;
    value += term, slope += term * inverse;
  };
  Index j = 0;
  for (; j + kLanes<double> <= count; j += kLanes<double>)
    add(load<V>(d + j), load<V>(w + j), values, slopes);
  for (; j < count; ++j) add(d[j], w[j], sum.value, sum.slope);
  for (int i = 0; i < kLanes<double>; ++i) sum.value += values[i], sum.slope += slopes[i];
  return sum;
}

}  // namespace

SecularRoot secular_root(const Array& d, const Array& weights, Index i, double ceiling) {
  const Index n = d.size();
  const bool last = i == n - 1;
  double low = 0, high = last ? std::min(weights.sum(), ceiling - d[i]) : d[i + 1] - d[i];
  if (n == 1) return {d[i], high};
  double pole = d[i], offset = high / 2;
  if (last) high *= 1 + 4 * kEpsilon;

  const Index split = last ? i : i + 1;
  for (int step = 0; step < 200; ++step) {
    const Terms left = sum_terms(d.data(), weights.data(), split, pole, offset);
    const Terms right = sum_terms(&d[split], &weights[split], n - split, pole, offset);
    const double f = 1 + left.value + right.value;
    if (step == 0 && f < 0 && !last) pole = d[i + 1], offset = -offset, low = -high, high = 0;
    if (std::abs(f) <= 4 * kEpsilon * (1 + std::abs(left.value) + std::abs(right.value))) {
      return {pole, offset};
    }
    (f < 0 ? low : high) = offset;
    if (high - low <= 2 * kEpsilon * std::abs(offset)) return {pole, offset};

    // Solve the model c + s₁/(p₁ − x) + s₂/(p₂ − x) on the two nearest poles, one of which is 0.
    // It takes their true weights at first, and then matches the slopes of both sides.
    const double p1 = d[split - 1] - pole, p2 = d[split] - pole;
    const double s1 = step == 0 ? weights[split - 1] : left.slope * square(p1 - offset);
    const double s2 = step == 0 ? weights[split] : right.slope * square(p2 - offset);
    const double c = f - s1 / (p1 - offset) - s2 / (p2 - offset);
    const double a = c * (p1 + p2) + s1 + s2, b = s1 * p2 + s2 * p1;
    const double root = std::sqrt(std::abs(a * a - 4 * b * c)) * (last ? 1 : -1);
    offset = a * root > 0 ? (a + root) / (2 * c) : 2 * b / (a - root);
    const bool slow = step > 12 && step % 2;
    if (slow || !(offset > low && offset < high)) {
      offset = low * high > 0 ? std::copysign(std::sqrt(low * high), high)
                              : (low + high) / (slow ? 16 : 2);
    }
  }
  throw NotConverged("the dense eigensolver did not converge");
}

RankOneUpdate::RankOneUpdate(Array d, const Array& z, Threads& threads)
    : d_(std::move(d)), pole_(d_.size()), offset_(d_.size()), z_(d_.size()) {
  const Index n = d_.size();
  const Array weights = z.square();
  threads.for_each(Chunks(n, double(64 * n + 4000)), [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const SecularRoot root = secular_root(d_, weights, i);
      pole_[i] = root.pole, offset_[i] = root.offset;
    }
  });
  // Gu and Eisenstat: the z for which the computed roots are exact gives orthogonal vectors.
  threads.for_each(Chunks(n, double(12 * n), 64), [&](Index begin, Index end) {
    const Index size = end - begin;
    const auto own = d_.segment(begin, size);
    Array product = Array::Ones(size), gaps(size);
    for (Index i = 0; i < n; ++i) {
      gaps = d_[i] - own;
      if (i >= begin && i < end) gaps[i - begin] = 1;
      product *= ((pole_[i] - own) + offset_[i]) / gaps;
    }
    z_.segment(begin, size) = product.abs().sqrt() * z.segment(begin, size).sign();
  });
}

Array RankOneUpdate::eigenvector(Index i) const {
  Array v = z_ / ((d_ - pole_[i]) - offset_[i]);
  v *= 1 / v.matrix().norm();
  return v;
}

}  // namespace pcakit
