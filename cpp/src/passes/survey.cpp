#include "passes/survey.hpp"

#include "data/non_finite.hpp"
#include "data/rounding.hpp"
#include "data/whole_numbers.hpp"
#include "runtime/machine.hpp"

namespace pcakit {
namespace {

template <int Count>
using PilotRows = Eigen::Array<double, Eigen::Dynamic, Count>;

/// The medians of a vector of columns from j on: the larger half is bubbled out of the way.
template <int Count>
Vec<double> medians(const PilotRows<Count>& rows, Index j) {
  Vec<double> x[Count];
#pragma GCC unroll 9
  for (Index i = 0; i < Count; ++i) x[i] = load<Vec<double>>(&rows(j, i));
#pragma GCC unroll 9
  for (Index last = Count - 1; last >= Count / 2; --last) {
#pragma GCC unroll 9
    for (Index i = 0; i < last; ++i) {
      const Vec<double> a = x[i], b = x[i + 1];
      x[i] = b < a ? b : a, x[i + 1] = a < b ? b : a;
    }
  }
  return x[Count / 2];
}

/// Each column's median over a few spread-out rows. It is close to the mean unless the data is
/// contrived, and it is one of the stored values: constant columns become exactly zero, and
/// integers stay integers.
template <int Count>
void set_pilot_centre(const Sample& sample, Array& centre) {
  constexpr Index W = kLanes<double>;
  using Rows = PilotRows<Count>;
  Index chosen[Count];
  for (Index i = 0, row = 0; i < Count; ++i) {
    row = std::max(row, sample.rows() * (2 * i + 1) / (2 * Count));
    while (!sample.uses(row % sample.rows())) ++row;
    chosen[i] = row % sample.rows();
  }
  const Index p = sample.cols(),
              sparse_cols = sample.view().sparse() ? sample.view().sparse()->cols : 0;
  const Index slab = sparse_cols > 0 ? p : std::min<Index>(p, 256);
  sample.team().for_each(
      Chunks(p, 12 * Count, slab), [&] { return Rows(Rows::Zero(round_up(slab, W), Count)); },
      [&](Rows& rows, Index begin, Index end) {
        for (const Range cols : Tiling{{begin, end}, slab}) {
          for (Index i = 0; i < Count; ++i) sample.read_row(chosen[i], cols, &rows(0, i));
          // A sparse column needs a shift only if it is seldom zero: else its mean is within a few
          // σ of 0.
          for (Index j = 0; j < sparse_cols; ++j) {
            if ((rows.row(j) == 0).count() > 1) rows.row(j).setZero();
          }
          for (Index j = 0; j < cols.size(); j += W) store(&rows(j, 0), medians(rows, j));
          centre.segment(cols.begin, cols.size()) = rows.col(0).head(cols.size());
        }
      });
}

/// Changes the unit of each column whose squares are out of range. Returns whether any was.
bool adjust_units(ColumnSums& sums, Precision precision, Array& scale) {
  const double limit = precision == Precision::single ? 0x1p40 : 0x1p300;
  const auto is_out = [limit, spread = sums.spread().data()](Index j) {
    return (spread[j] != 0) & !((spread[j] > 1 / limit) & (spread[j] < limit));
  };
  if (!any_up_to(scale.size(), is_out)) return false;
  for (Index j = 0; j < scale.size(); ++j) {
    if (!is_out(j)) continue;
    const double spread = sums.spread()[j];
    scale[j] = std::isfinite(spread) ? std::min(0x1p1020, scale[j] * unit_for(spread)) : 0x1p-600;
  }
  return true;
}

/// Moves each centre that is over 4 standard deviations off the mean. Returns whether any was.
bool adjust_centres(ColumnSums& sums, double weight, Standardisation& s) {
  const double *sum = sums.sum().data(), *squares = sums.squares().data();
  const auto is_off = [=](Index j) {
    return !(17 * (sum[j] / weight) * sum[j] <= 16 * squares[j]);
  };
  if (!any_up_to(s.shift.size(), is_off)) return false;
  for (Index j = 0; j < s.shift.size(); ++j) {
    if (!is_off(j)) continue;
    const TwoSum centre(s.shift[j], s.offset[j] + sum[j] / weight / s.scale[j]);
    s.shift[j] = centre.sum, s.offset[j] = centre.error;
  }
  return true;
}

}  // namespace

Survey::Survey(const Sample& sample, Precision wanted, Products products)
    : centred(Standardisation::identity(sample.cols())), precision(wanted) {
  const bool with_scatter = products != Products::none;
  if (with_scatter && exact_precision(sample) == Precision::single) products = Products::of_bytes;
  if (with_scatter) {
    require_memory(24 * square(double(sample.cols())), "the p × p matrix of these columns",
                   "use fewer columns, or ask PCA or PCR for a few components");
  }
  const bool centre = sample.needs_centring() && sample.count() > 0;
  // Of 34 numbers, no two can lie over 4 standard deviations to one side of their mean.
  const bool few =
      sample.rows() <= 34 && !with_scatter && !sample.weights() && !sample.view().sparse();
  if (centre) (few ? set_pilot_centre<3> : set_pilot_centre<9>)(sample, centred.shift);
  const bool by_columns = sample.view().sparse() && sample.view().strips().empty() &&
                          !with_scatter && !sample.sparse_by_rows();

  // Ordinary data takes one turn of this loop.
  ColumnSums sums(0);
  for (int attempt = 0;; ++attempt) {
    const auto operand = make_operand(sample, centred, by_columns);
    if (with_scatter) {
      scatter = operand->scatter(precision, &sums, products);
    } else {
      sums = operand->column_sums(precision);
    }
    if (attempt == 0 && !all_finite(sums.spread())) reject_non_finite(sample);
    const bool adjusted = adjust_units(sums, precision, centred.scale) ||
                          (centre && adjust_centres(sums, sample.weight(), centred));
    if (!adjusted) break;
    if (attempt == 8) throw InvalidInput("the values are too large: their differences overflow");
    precision = Precision::full;
  }

  squares = with_scatter && scatter.noise.size() == 0 ? Array(scatter.matrix.diagonal())
                                                      : Array(sums.squares());
  if (centre) move_to_mean(sums.sum(), sample.weight());
  norms = squares.sqrt() / centred.scale;
}

void Survey::move_to_mean(const Eigen::Ref<const Array>& sums, double weight) {
  // Σ w·(a − m)(a − m)ᵀ = Σ w·a·aᵀ − W·m·mᵀ, which is safe now that m is small.
  const Array lever = sums / std::sqrt(weight);
  centred.offset += sums / weight / centred.scale;
  squares -= lever.square();
  for (Index j = 0; j < scatter.matrix.cols(); ++j)
    scatter.matrix.col(j).array() -= lever * lever[j];
  if (scatter.matrix.size() > 0 && precision == Precision::single) scatter.lever = lever;
  if (scatter.matrix.size() > 0)
    scatter.rounding *= 1 + (lever.square() * reciprocal(squares)).maxCoeff();
}

Precision exact_precision(const Sample& sample) {
  // 256 products of differences of bytes add up to under 2²⁴, which a float holds exactly.
  bool bytes = sample.needs_centring() && !sample.weights() && !sample.view().sparse();
  for (const DataView::Strip& strip : sample.view().strips()) {
    for (const DenseBlock& block : strip.blocks) {
      bytes &= size_of(block.dtype) == 1 && block.dtype == strip.blocks.front().dtype;
    }
  }
  return bytes ? Precision::single : Precision::full;
}

Moments::Totals totals_of(const Sample& sample, const Survey& survey) {
  const Index p = sample.cols();
  Moments::Totals totals{sample.count(),      sample.dropped(),       sample.weight(),
                         sample.log_weight(), {Vector(p), Vector(p)}, Vector(p)};
  const std::vector<DType> types = sample.dtypes();
  std::vector<Index> candidates;
  for (Index j = 0; j < p; ++j) {
    const TwoSum mean(survey.centred.shift[j], survey.centred.offset[j]);
    totals.mean.high[j] = mean.sum, totals.mean.low[j] = mean.error;
    const bool integer = types[j] < DType::f16;
    totals.epsilon[j] = integer ? 0 : types[j] == DType::f32 ? 0x1p-23 : kEpsilon;
    // Whether the numbers are whole matters only if their rounding would exceed the arithmetic's.
    const double size = std::abs(mean.sum) * std::sqrt(totals.weight) + survey.norms[j];
    if (totals.epsilon[j] * size > Rounding::kResolution * survey.norms[j]) candidates.push_back(j);
  }
  if (survey.precision == Precision::full) clear_exact_columns(sample, candidates, totals.epsilon);
  totals.unit_weight = sample.unit_weight();
  if (sample.weights()) {
    const Eigen::Map<const Array> w(sample.weights(), sample.rows());
    totals.heaviest = heaviest_of(w, 0, p);
  }
  return totals;
}

}  // namespace pcakit
