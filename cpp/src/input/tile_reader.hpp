// The one way in for dense data: any type and strides to a standardised tile of panels.
#pragma once

#include "input/standardisation.hpp"
#include "kernels/columns.hpp"
#include "kernels/lookahead.hpp"
#include "kernels/panels.hpp"
#include "pcakit/data.hpp"

namespace pcakit {

template <class T>
struct Target;

/// Reads rows of the standardised dense columns of a view or, if `transposed`, of their transpose.
/// Numbers that T cannot hold are standardised before they are rounded. Threads may share it.
template <class T>
class TileReader {
 public:
  TileReader(const DataView& view, const Standardisation& standardisation, bool transposed);
  TileReader(const DataView&, Standardisation&&, bool) = delete;  // it must outlive the reader

  /// Fills `tile` with this part of the matrix.
  void read(Range rows, Range cols, Panels<T>& tile) const;

  /// Reads it into columns instead, which are filled up to whole vectors with zeros.
  void read_columns(Range rows, Range cols, Columns<T> tile) const;

  /// Has the kernel fetch this part of the matrix, spread over its next so many `fetches`.
  void prefetch(Range rows, Range cols, Index fetches, Lookahead& lookahead) const;

  /// Whether memory runs down the tile, so that a tile of few rows reads short runs of it.
  bool is_turned() const { return turned_; }

  /// The height of a tile of `width` columns: small enough to stay in cache, but large enough to
  /// repay loading a V of k columns.
  Index rows_in_cache(Index width, Index k) const;

 private:
  /// The lines of each piece are the view's rows if `along_columns`, and else its columns.
  template <class Visit>
  void for_each_piece(Range rows, Range cols, bool along_columns, const Visit& visit) const;
  void convert_pieces(Range rows, Range cols, bool along_columns, const Target<T>& target) const;
  void weigh(Range rows, Range cols, Panels<T>& tile) const;

  const DataView& view_;
  const Rounded<T>* rounded_ = nullptr;     // if T can hold the data
  const Rounded<double>* wider_ = nullptr;  // if not
  const double* weights_;
  bool transposed_;
  bool along_columns_;  // memory runs from column to column, as in C order
  bool turned_;         // memory runs down the tile, so its squares need transposing
};

}  // namespace pcakit
