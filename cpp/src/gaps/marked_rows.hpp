// Reading data with NaN in each of its gaps.
#pragma once

#include "input/tile_reader.hpp"
#include "matrix/tile_pass.hpp"
#include "pcakit/gaps.hpp"

namespace pcakit {

/// Throws InvalidInput unless x is dense, and agrees in size with its mask and any weights.
void check_gapped(const GappedView& x, Weights weights);

/// The listed columns, which must ascend.
GappedView select_columns(const GappedView& x, const std::vector<Index>& columns);

/// for_each_marked_row() has begun no more than this many rows at any time.
constexpr Index kMarkedRows = 64;

/// One pass over the rows whose weight is not 0. It calls visit(state, row, cols, values) for each
/// slab of each row, standardised, and with NaN in its gaps. Rows end in order within a chunk.
/// `make` and `merge` are as for for_each_tile().
template <class Make, class Visit, class... Merge>
void for_each_marked_row(const GappedView& x, const Standardisation& standardisation,
                         Weights weights, Threads& threads, const Make& make, const Visit& visit,
                         const Merge&... merge) {
  struct Part {
    ColumnBuffer<double> values, mask;
    decltype(make()) state;
  };
  const Index p = x.values.cols(), slab = std::min<Index>(p, 256);
  const TileReader<double> values(x.values, standardisation, true);
  const Standardisation as_stored = Standardisation::identity(x.mask ? p : 0);
  std::optional<TileReader<double>> mask;
  if (x.mask) mask.emplace(*x.mask, as_stored, true);
  for_each_tile(
      threads, Chunks(x.values.rows(), double(2 * kReadCost * p), kMarkedRows), kMarkedRows,
      [&] { return Part{{slab, kMarkedRows}, {slab, mask ? kMarkedRows : 0}, make()}; },
      [&](Part& part, Range rows, Range) {
        for (const Range cols : Tiling{{0, p}, slab}) {
          values.read_columns(cols, rows, part.values.columns());
          if (mask) mask->read_columns(cols, rows, part.mask.columns());
          for (Index i = 0; i < rows.size(); ++i) {
            if (weights.data && weights.data[rows.begin + i] == 0) continue;
            double* __restrict row = part.values.columns()[i];
            if (mask) {
              const double* __restrict masked = part.mask.columns()[i];
              for (Index j = 0; j < cols.size(); ++j) row[j] = masked[j] != 0 ? kNaN : row[j];
            }
            visit(part.state, rows.begin + i, cols, static_cast<const double*>(row));
          }
        }
      },
      [&merge](Part& part) { merge(part.state); }...);
}

}  // namespace pcakit
