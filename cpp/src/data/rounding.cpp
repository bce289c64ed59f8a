#include "data/rounding.hpp"

#include <queue>

#include "runtime/range.hpp"

namespace pcakit {

Vector heaviest_of(const Eigen::Ref<const Array>& weights, double rest, Index p) {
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
  return heaviest_of(both, rest(a) + rest(b), a.epsilon.size());
}

double rounded_weight(const Moments::Totals& totals, const Fitted& fitted) {
  const Vector& heaviest = totals.heaviest;
  if (heaviest.size() == 0) return totals.weight;
  const auto without = [&](Index rows) {
    return heaviest.tail(std::max<Index>(heaviest.size() - rows, 1)).sum();
  };
  // Centring on a heavy row adds its rounding to each other row's. Extrapolating from more heavy
  // rows magnifies theirs, but seldom 100-fold.
  constexpr double kMagnified = 1e4;
  const double all = fitted.mean ? std::min(totals.weight, 2 * without(1)) : totals.weight;
  const double light = without(fitted.mean + fitted.axes);
  return std::min(all, fitted.row_weight ? 2 * light + *fitted.row_weight : kMagnified * light);
}

// A number x moved by up to ε·|x| / 2, however little of it is left after centring. The mean's part
// of that is spread over the rows by their weights; the rest may sit in one.
InputRounding::InputRounding(const Moments::Totals& totals, const Array& norms,
                             const Fitted& fitted) {
  const double weight = rounded_weight(totals, fitted);
  const double one_row = fitted.row_weight.value_or(
      totals.heaviest.size() > 1 ? totals.heaviest[0] : weight / double(totals.count));
  const auto half = 0.5 * totals.epsilon.head(norms.size()).array();
  const auto level = half * totals.mean.high.head(norms.size()).array().abs();
  lengths = half * norms + level * std::sqrt(weight);
  aligned = (lengths * (one_row < weight ? std::sqrt(one_row / weight) : 1))
                .max(lengths.min(0x1p-24 * norms));
}

}  // namespace pcakit
