#include "pca/checks.hpp"

#include "input/weights.hpp"
#include "runtime/platform.hpp"

namespace pcakit {
namespace {

void check_divisors(const PcaOptions& options, Index cols) {
  const Vector& divisors = options.divisors;
  if (divisors.size() == 0) return;
  if (options.scale) throw InvalidInput("give either scale or divisors, not both");
  if (divisors.size() != cols)
    throw InvalidInput(text("there are ", divisors.size(), " divisors for ", cols, " columns"));
  for (Index j = 0; j < cols; ++j) {
    if (divisors[j] >= 0 && divisors[j] < kInfinity) continue;
    throw InvalidInput(
        text("the divisor of column ", j, " must be positive and finite, not ", divisors[j]));
  }
}

}  // namespace

Index most_components(const PcaOptions& options, Index count, Index cols, double weight,
                      double unit_weight) {
  if (count < 2 && !(count == 1 && weight >= 2)) throw too_few_rows(count);
  variance_divisor(weight, unit_weight);
  if (!(options.tolerance >= 0 && options.tolerance < 1)) {
    throw InvalidInput(
        text("the tolerance must be at least 0 and under 1, not ", options.tolerance));
  }
  check_divisors(options, cols);
  const double rows = effective_rows(weight, unit_weight);
  const Index most = Index(std::min(double(cols), std::max(double(count), std::floor(rows))));
  const auto& wanted = options.components;
  if (const auto* k = std::get_if<Index>(&wanted); k && (*k < 0 || *k > most)) {
    throw InvalidInput(text("cannot keep ", *k, " components of ", count, " rows and ", cols,
                            " columns: the most is ", most));
  }
  if (const auto* f = std::get_if<VarianceFraction>(&wanted); f && !(f->value > 0 && f->value < 1))
    throw InvalidInput(text("a share of the variance must be between 0 and 1, not ", f->value));
  if (const auto* r = std::get_if<Rule>(&wanted); r && *r == Rule::mle && rows < double(cols)) {
    throw InvalidInput(text("the rule 'mle' needs as many rows as columns, but there are ", rows,
                            " and ", cols, "; try 'gavish-donoho' or 'parallel'"));
  }
  require_memory(24 * double(expected_count(options, most)) * double(cols),
                 "holding this many components", "ask for fewer");
  return most;
}

Index expected_count(const PcaOptions& options, Index most) {
  if (const auto* k = std::get_if<Index>(&options.components)) return *k;
  return std::holds_alternative<Rule>(options.components) ? most : std::min(most, kFirstGuess);
}

void check_zero_divisors(const PcaOptions& options, const Array& lengths) {
  for (Index j = 0; j < options.divisors.size(); ++j) {
    if (options.divisors[j] > 0 || lengths[j] == 0) continue;
    throw InvalidInput(text("the divisor of column ", j, " is 0, but the column is not ",
                            options.centre ? "constant" : "all 0"));
  }
}

}  // namespace pcakit
