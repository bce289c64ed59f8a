// What Moments holds besides its root.
#include <queue>

#include "accuracy/rounding.hpp"
#include "input/whole_numbers.hpp"
#include "moments/summarise.hpp"
#include "runtime/double_double.hpp"

namespace pcakit {
namespace {

/// Totals::heaviest for p columns, of these weights and a further `rest`.
Vector largest_weights(const Eigen::Ref<const Array>& weights, double rest, Index p) {
  std::priority_queue<double, std::vector<double>, std::greater<>> kept;
  for (const Range some : Tiling{{0, weights.size()}, 128}) {
    const auto run = weights.segment(some.begin, some.size());
    if (Index(kept.size()) > p && run.maxCoeff() <= kept.top()) {  // as nearly all runs are
      rest += run.abs().sum();  // an expression is summed in the same order wherever it lies
      continue;
    }
    for (const double w : run) {
      if (Index(kept.size()) <= p) {
        kept.push(w);
      } else if (w > kept.top()) {
        rest += kept.top();
        kept.pop(), kept.push(w);
      } else {
        rest += w;
      }
    }
  }
  Vector heaviest = Vector::Constant(Index(kept.size()) + 1, rest);
  for (; !kept.empty(); kept.pop()) heaviest[Index(kept.size()) - 1] = kept.top();
  return heaviest;
}

}  // namespace

double epsilon_of(DType type) {
  if (type < DType::f16) return 0;
  return type == DType::f16 ? 0x1p-10 : type == DType::f32 ? 0x1p-23 : kEpsilon;
}

Vector heaviest_of(const Moments::Totals& a, const Moments::Totals& b) {
  if (a.heaviest.size() + b.heaviest.size() == 0) return {};
  const auto listed = [](const Moments::Totals& t) {
    return t.heaviest.head(std::max<Index>(t.heaviest.size() - 1, 0));
  };
  const auto rest = [&](const Moments::Totals& t) {
    return t.heaviest.size() > 0 ? t.heaviest[listed(t).size()] : t.weight;
  };
  Array both(listed(a).size() + listed(b).size());
  both.head(listed(a).size()) = listed(a), both.tail(listed(b).size()) = listed(b);
  return largest_weights(both, rest(a) + rest(b), a.epsilon.size());
}

Moments::Totals side_by_side(Moments::Totals x, const Moments::Totals& y) {
  const auto append = [](Vector& left, const Vector& right) {
    left.conservativeResize(left.size() + right.size());
    left.tail(right.size()) = right;
  };
  append(x.mean.high, y.mean.high), append(x.mean.low, y.mean.low), append(x.epsilon, y.epsilon);
  return x;
}

Moments::Totals totals_of(const WeightedData& data, const FirstPass& first_pass) {
  const Index p = data.cols();
  Moments::Totals totals{data.count(),      data.dropped(),         data.weight(),
                         data.log_weight(), {Vector(p), Vector(p)}, Vector(p)};
  const std::vector<DType> types = data.dtypes();
  std::vector<Index> candidates;
  for (Index j = 0; j < p; ++j) {
    const auto mean = exact_sum(first_pass.centred.shift[j], first_pass.centred.offset[j]);
    totals.mean.high[j] = mean.high, totals.mean.low[j] = mean.low;
    totals.epsilon[j] = epsilon_of(types[j]);
    // Whether the numbers are whole matters only if their rounding would exceed the arithmetic's.
    const double size = std::abs(mean.high) * std::sqrt(totals.weight) + first_pass.norms[j];
    if (totals.epsilon[j] * size > Rounding::kResolution * first_pass.norms[j])
      candidates.push_back(j);
  }
  if (first_pass.precision == Precision::full)
    clear_exact_columns(data, candidates, totals.epsilon);
  totals.unit_weight = data.unit_weight();
  if (data.weights()) {
    const Eigen::Map<const Array> w(data.weights(), data.rows());
    totals.heaviest = largest_weights(w, 0, p);
  }
  return totals;
}

}  // namespace pcakit
