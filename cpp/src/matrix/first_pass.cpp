#include "matrix/first_pass.hpp"

#include "input/data_in_parts.hpp"
#include "input/non_finite.hpp"
#include "runtime/double_double.hpp"
#include "runtime/platform.hpp"

namespace pcakit {
namespace {

/// Each attempt mends the units or the centres, and even contrived data needs only a few.
constexpr int kMostAttempts = 8;
constexpr int kPilotRows = 9;
using PilotRows = Eigen::Array<double, Eigen::Dynamic, kPilotRows>;

/// The medians of a vector of columns from j on, by half of a bubble sort.
Vec<double> medians(const PilotRows& rows, Index j) {
  Vec<double> x[kPilotRows];
#pragma GCC unroll 9
  for (Index i = 0; i < kPilotRows; ++i) x[i] = load<Vec<double>>(&rows(j, i));
#pragma GCC unroll 9
  for (Index last = kPilotRows - 1; last >= kPilotRows / 2; --last) {
#pragma GCC unroll 9
    for (Index i = 0; i < last; ++i) {
      const Vec<double> a = x[i], b = x[i + 1];
      x[i] = b < a ? b : a, x[i + 1] = a < b ? b : a;
    }
  }
  return x[kPilotRows / 2];
}

/// Each column's median over a few spread-out rows. It is close to the mean unless the data is
/// contrived, and it is one of the stored values: constant columns become exactly zero, and
/// integers stay integers.
void set_pilot_centre(const WeightedData& data, Array& centre) {
  constexpr Index W = kLanes<double>;
  Index chosen[kPilotRows];
  for (Index i = 0, row = 0; i < kPilotRows; ++i) {
    row = std::max(row, data.rows() * (2 * i + 1) / (2 * kPilotRows));
    while (!data.uses(row % data.rows())) ++row;
    chosen[i] = row % data.rows();
  }
  const Index p = data.cols(), sparse_cols = data.view().sparse() ? data.view().sparse()->cols : 0;
  const Index slab = sparse_cols > 0 ? p : std::min<Index>(p, 256);
  data.threads().for_each(
      Chunks(p, 12 * kPilotRows, slab),
      [&] { return PilotRows(PilotRows::Zero(round_up(slab, W), kPilotRows)); },
      [&](PilotRows& rows, Index begin, Index end) {
        for (const Range cols : Tiling{{begin, end}, slab}) {
          for (Index i = 0; i < kPilotRows; ++i) data.read_row(chosen[i], cols, &rows(0, i));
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

/// Sizes within this factor of 1 have squares far inside the range of the precision.
double safe_size(Precision precision) { return precision == Precision::single ? 0x1p40 : 0x1p300; }

/// Changes the unit of each column whose squares are out of range. Returns whether any was.
bool adjust_units(ColumnSums& sums, Precision precision, Array& scale) {
  const double limit = safe_size(precision);
  const auto is_out = [limit, absolute = sums.absolute().data()](Index j) {
    return (absolute[j] != 0) & !((absolute[j] > 1 / limit) & (absolute[j] < limit));
  };
  if (!any_up_to(scale.size(), is_out)) return false;
  for (Index j = 0; j < scale.size(); ++j) {
    if (!is_out(j)) continue;
    const double absolute = sums.absolute()[j];
    scale[j] =
        std::isfinite(absolute) ? std::min(0x1p1020, scale[j] * unit_for(absolute)) : 0x1p-600;
  }
  return true;
}

/// Moves each centre that is over 4 standard deviations off the mean. Returns whether any was.
bool adjust_centres(ColumnSums& sums, double weight, Standardisation& s) {
  const double *sum = sums.sum().data(), *squares = sums.squares().data();
  const auto is_off = [=](Index j) {
    // W·m² ≤ 16·(Σ a² − W·m²), for the mean m of the column a.
    return !(17 * (sum[j] / weight) * sum[j] <= 16 * squares[j]);
  };
  if (!any_up_to(s.shift.size(), is_off)) return false;
  for (Index j = 0; j < s.shift.size(); ++j) {
    if (!is_off(j)) continue;
    const auto centre = exact_sum(s.shift[j], s.offset[j] + sum[j] / weight / s.scale[j]);
    s.shift[j] = centre.high, s.offset[j] = centre.low;
  }
  return true;
}

/// Lets the offset stand for the whole mean of each sparse column where that is within 3 standard
/// deviations of 0. Rows with fewer shifts save a sixth of Lanczos on single cells.
void drop_needless_shifts(Index sparse_cols, double weight, const Array& norms,
                          Standardisation& s) {
  for (Index j = 0; j < sparse_cols; ++j) {
    const double mean = s.shift[j] + s.offset[j];
    if (std::abs(mean) * std::sqrt(weight) < 3 * norms[j]) s.shift[j] = 0, s.offset[j] = mean;
  }
}

}  // namespace

FirstPass::FirstPass(const WeightedData& data, Precision wanted, ScatterPrecision products,
                     const std::function<ColumnSums(const Standardisation&)>& measure)
    : centred(Standardisation::identity(data.cols())), precision(wanted) {
  const bool with_scatter = products != ScatterPrecision::none;
  if (with_scatter && exact_precision(data) == Precision::single)
    products = ScatterPrecision::bytes;
  if (with_scatter) {
    require_memory(24 * square(double(data.cols())), "the p × p matrix of these columns",
                   "use fewer columns, or ask PCA or PCR for a few components");
  }
  const bool centre = data.needs_centring() && data.count() > 0;
  if (centre) set_pilot_centre(data, centred.shift);
  const bool by_columns = data.view().sparse() && data.view().strips().empty() && !with_scatter &&
                          !data.sparse_by_rows();

  // Ordinary data takes one turn of this loop.
  ColumnSums sums(0);
  for (int attempt = 0;; ++attempt) {
    const auto standardised = standardise(data, centred, by_columns);
    if (with_scatter) {
      scatter = standardised->scatter(precision, &sums, products);
    } else {
      sums = measure ? measure(centred) : standardised->column_sums(precision);
    }
    if (attempt == 0 && !all_finite(sums.absolute())) reject_non_finite(data);
    const bool adjusted = adjust_units(sums, precision, centred.scale) ||
                          (centre && adjust_centres(sums, data.weight(), centred));
    if (!adjusted) break;
    if (attempt == kMostAttempts)
      throw InvalidInput("the values are too large: their differences overflow");
    precision = Precision::full;
  }

  squares = with_scatter && scatter.noise.size() == 0 ? Array(scatter.matrix.diagonal())
                                                      : Array(sums.squares());
  if (centre) move_to_mean(sums.sum(), data.weight(), data.threads());
  norms = squares.sqrt() / centred.scale;
  if (centre && data.view().sparse() && !with_scatter)
    drop_needless_shifts(data.view().sparse()->cols, data.weight(), norms, centred);
}

FirstPass::FirstPass(const DataInParts& data, Precision wanted)
    : centred{data.totals.mean.high, data.totals.mean.low,
              data.norms.unaryExpr([](double norm) { return norm > 0 ? unit_for(norm) : 1.0; })},
      squares((data.norms * centred.scale).square()),
      norms(data.norms) {
  const double limit = safe_size(Precision::single);
  const bool safe = (centred.scale < limit && centred.scale > 1 / limit).all();
  precision = safe ? wanted : Precision::full;
  if (data.census.sparse) drop_needless_shifts(norms.size(), data.totals.weight, norms, centred);
}

void FirstPass::move_to_mean(const Eigen::Ref<const Array>& sums, double weight, Threads& threads) {
  // Σ w·(a − m)(a − m)ᵀ = Σ w·a·aᵀ − W·m·mᵀ, which is safe now that m is small.
  const Array mean_term = sums / std::sqrt(weight);
  centred.offset += sums / weight / centred.scale;
  squares -= mean_term.square();
  for_each_column(threads, scatter.matrix.rows(), scatter.matrix.cols(),
                  [&](Index j) { scatter.matrix.col(j).array() -= mean_term * mean_term[j]; });
  if (scatter.matrix.size() == 0) return;
  if (precision == Precision::single) {
    scatter.mean_term = mean_term;
  } else {  // doubles can afford the worst column's loss in all
    scatter.rounding *= 1 + (mean_term.square() * reciprocal(squares)).maxCoeff();
  }
}

Precision exact_precision(const WeightedData& data) {
  // 256 products of differences of bytes add up to under 2²⁴, which a float holds exactly.
  bool bytes = data.needs_centring() && !data.weights() && !data.view().sparse();
  for (const DataView::Strip& strip : data.view().strips()) {
    for (const DenseBlock& block : strip.blocks) {
      bytes &= size_of(block.dtype) == 1 && block.dtype == strip.blocks.front().dtype &&
               !block.first_level;
    }
  }
  return bytes ? Precision::single : Precision::full;
}

}  // namespace pcakit
