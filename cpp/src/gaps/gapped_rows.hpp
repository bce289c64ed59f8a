// Rows with an index of their gaps.
#pragma once

#include "gaps/marked_rows.hpp"
#include "input/weights.hpp"

namespace pcakit {

/// The columns in which one row has gaps, ascending.
struct Gaps {
  const std::int32_t* begin() const { return first; }
  const std::int32_t* end() const { return last; }
  Index size() const { return last - first; }
  Index operator[](Index e) const { return first[e]; }
  bool operator==(Gaps other) const { return std::equal(first, last, other.first, other.last); }

  Gaps within(Range cols) const {
    const auto* from = std::lower_bound(first, last, cols.begin);
    return {from, std::find_if(from, last, [=](Index j) { return j >= cols.end; })};
  }

  const std::int32_t *first, *last;
};

/// Some columns of the data, and a list of the rows that have gaps in them. Rows of weight 0 are
/// not listed. The data and the weights must outlive it.
class GappedRows {
 public:
  enum class EmptyRows { keep, drop };

  /// Takes one pass. Throws NonFinite for an infinity.
  GappedRows(const GappedView& x, const std::vector<Index>& columns, Weights weights,
             EmptyRows empty_rows, Threads& threads);
  GappedRows(const GappedRows&) = delete;

  const GappedView& view() const { return view_; }
  Index rows() const { return view_.values.rows(); }
  Index cols() const { return view_.values.cols(); }
  Weights weights() const { return weights_; }
  double weight(Index row) const { return weights_.data ? weights_.data[row] : 1; }
  const WeightTotals& totals() const { return totals_; }
  Index dropped() const { return dropped_; }

  /// The list is in the order of the rows, and an `item` is a position in it.
  Index items() const { return Index(listed_.size()); }
  Range items_in(Range rows) const;
  Index row(Index item) const { return listed_[item]; }
  Gaps gaps(Index item) const {
    return {gaps_.data() + starts_[item], gaps_.data() + starts_[item + 1]};
  }
  /// How many gaps the items before this one have.
  Index gaps_before(Index item) const { return starts_[item]; }
  double gaps_per_item() const {
    return double(gaps_.size()) / double(std::max<Index>(items(), 1));
  }

  /// Reads the rows of these items, one into each of `to`, with zeros in their gaps. The reader
  /// must be transposed.
  void read(const TileReader<double>& reader, Range items, Columns<double> to) const;

  /// Reads a part of all rows, listed or not, with zeros in the gaps.
  void read(const TileReader<double>& reader, Range rows, Range cols, Panels<double>& tile) const;

 private:
  void list_gaps(const std::vector<Index>& columns, EmptyRows empty_rows, Threads& threads);

  GappedView view_;
  Weights weights_;
  std::vector<double> own_weights_;
  WeightTotals totals_;
  Index dropped_ = 0;
  std::vector<Index> listed_, starts_{0};
  std::vector<std::int32_t> gaps_;
};

/// How a model's z follows from the stored numbers.
inline Standardisation standardisation_of(const Imputer& model) {
  return {model.origin, model.offset, model.unit.cwiseInverse()};
}

}  // namespace pcakit
