// The distribution of a row's gaps given its values, under a full covariance.
//
// Let Ω be the precision, m the gaps, and y the row with zeros in them. The gaps have the
// covariance C = Ωₘₘ⁻¹ and the mean −C·(Ω·y − Ω·μ)ₘ. So a row costs |m|·p, and each pattern of gaps
// |m|³.
#pragma once

#include "gaps/gapped_rows.hpp"
#include "kernels/gathered.hpp"

namespace pcakit {

/// A model's precision in whole vectors, and how it reads the rows. Threads may share it.
struct PaddedPrecision {
  /// With `about_origin`, y is z without the offset, so that it is the same in every step of a fit.
  PaddedPrecision(const Imputer& model, bool about_origin);

  Index size, width;  ///< p, and that in whole vectors.
  Standardisation standardisation;
  ColumnBuffer<double> columns;
  Array pull;  ///< Ω·μ, where μ is the mean of y.
};

/// Sums over some rows, times their weights. With F their fills, and Y their y:
struct FillSums {
  explicit FillSums(Index p) : cross(p, p), covariance(p, p), fills(Array::Zero(p)) {}

  ColumnBuffer<double> cross;       ///< (Y + F/2)ᵀ·F. With its transpose, what F adds to Yᵀ·Y.
  ColumnBuffer<double> covariance;  ///< The upper triangle of Σ C.
  Array fills;                      ///< The sum of each column of F.
};

/// One thread's tile of rows with gaps.
class ConditionalTile {
 public:
  static Index height_for(Index cols);

  ConditionalTile(const GappedRows& rows, const PaddedPrecision& precision);

  /// The rows of these items, filled. They last until the next call.
  Columns<const double> filled(Range items);

  void add_to(FillSums& sums, Range items);

 private:
  /// One gap: its row in the tile, and its position in `values_`.
  struct Gap {
    Index row, at;
  };

  void solve(Range items, FillSums* sums);
  void sort_by_column();
  void sort_by_pattern();
  template <class V>
  void solve_patterns(Range patterns, std::vector<V>& room, FillSums* sums);
  void write_fills(double share);

  Gaps gaps(Index row) const { return rows_.gaps(items_.begin + row); }
  double weight(Index row) const { return rows_.weight(rows_.row(items_.begin + row)); }
  double* values(Index row) {
    return values_.data() + rows_.gaps_before(items_.begin + row) - rows_.gaps_before(items_.begin);
  }
  Index member(Index position) const { return Index(order_[position] & 0xffff); }
  Gaps pattern(Index number) const { return gaps(member(pattern_starts_[number])); }

  const GappedRows& rows_;
  const PaddedPrecision& precision_;
  const TileReader<double> reader_;
  ColumnBuffer<double> tile_;
  Range items_{0, 0};
  std::vector<double> values_;  // for each gap, row after row: (Ω·y − Ω·μ)ₘ, and then its fill
  std::vector<Gap> by_column_;
  std::vector<Index> column_starts_;
  std::vector<std::uint64_t> order_;  // the rows, by the size and hash of their patterns
  std::vector<Index> pattern_starts_;
  std::vector<Vec<double>> several_;
  std::vector<double> single_, weighted_;
};

/// A pass of Kind::covariance. GapSums::by_column has, one under the other, the rows of
/// FillSums::cross, covariance and fills, and with `observed` those of Yᵀ·Y and the sums of Y.
GapSums measure_covariance(const GappedRows& rows, const Imputer& model, bool observed,
                           Threads& threads);

}  // namespace pcakit
