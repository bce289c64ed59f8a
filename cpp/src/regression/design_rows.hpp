// A regression's rows one at a time, whatever holds them, at a cost in proportion to their entries.
#pragma once

#include <optional>

#include "input/sparse_reader.hpp"
#include "input/tile_reader.hpp"
#include "pcakit/least_squares.hpp"

namespace pcakit {

/// Reads each row x, without its weight, as the line (x − shift)·scale. A sparse column, or that of
/// a long factor's level, is shifted only if it is far from 0, and so nearly full. What remains of
/// the centre is small, and enters through a last column of ones: sums of rows and the matrices
/// that multiply them have p + 1 entries.
class DesignRows {
 public:
  /// Only the model's centre, weight and design.norms need be set. `data` must outlive this.
  DesignRows(const WeightedData& data, const LinearModel& model);
  DesignRows(const DesignRows&) = delete;

  Index rows() const { return data_.rows(); }
  Index cols() const { return data_.cols(); }
  bool is_sparse() const { return sparse_ || has_levels(); }
  double mean_size() const {
    return sparse_ ? sparse_->mean_size() : double(split_.dense.cols() + split_.factors.size());
  }
  /// Unless the view is sparse, every line starts with these columns, and ends with its levels.
  const std::vector<Index>& dense_cols() const { return split_.dense_cols; }
  bool has_levels() const { return !split_.factors.empty(); }
  /// The cost of reading a row and adding it up.
  double cost() const { return (sparse_ ? kEntryCost : kReadCost) * (mean_size() + 4); }
  Threads& threads() const { return data_.threads(); }

  /// (p + 1) × k: the V for which [line | 1]·V = (x − centre)·matrix + biasᵀ.
  ColMatrix multiplier(const MatrixRef& matrix, const Array& bias) const;
  /// The V for which √w·[line | 1]·V is the row of the model's Q.
  ColMatrix to_basis(const LinearModel& model) const;

  /// x − centre is line / scale − offset.
  const Array& scale() const { return shifting_.scale; }
  const Array& offset() const { return offset_; }

  /// One thread's place in the rows.
  class Cursor {
   public:
    /// If the rows will be read `in_order`, dense ones are converted a tile at a time.
    explicit Cursor(const DesignRows& rows, bool in_order = true);

    /// The line holds until the next call. A dense one has every index in order, and its values are
    /// followed by zeros up to a whole vector.
    PCAKIT_INLINE const SparseLine<double>& read(Index row) {
      rows_.sparse_ ? rows_.sparse_->read(row, line_) : read_dense(row);
      return line_;
    }

    /// The line of only the long factors' levels, for a cursor that is not in order.
    const SparseLine<double>& read_levels(Index row);

   private:
    void hold(Index row);
    void read_dense(Index row);
    void add_levels(Index row);

    const DesignRows& rows_;
    SparseLine<double> line_, levels_{0};
    Index height_;  // 0 without a tile
    Panels<double> tile_;
    Lookahead lookahead_;  // of the next tile
    Range held_{0, 0};
    std::vector<Slot> slots_;  // of those rows, factor after factor
  };

  /// [line | 1]·v
  PCAKIT_INLINE double dot(const SparseLine<double>& line, const double* v) const {
    using Values = Eigen::Map<const Eigen::VectorXd>;
    if (!is_sparse()) return Values(line.value, line.size).dot(Values(v, line.size)) + v[cols()];
    double sum = 0;
    for (Index e = 0; e < line.size; ++e) sum += line.value[e] * v[line.index[e]];
    return sum + v[cols()];
  }

  /// sums += factor·[line | 1]
  PCAKIT_INLINE void add(const SparseLine<double>& line, double factor,
                         double* __restrict sums) const {
    const double* value = line.value;
    if (is_sparse()) {
      for (Index e = 0; e < line.size; ++e) sums[line.index[e]] += factor * value[e];
    } else {
      for (Index j = 0, size = line.size; j < size; ++j) sums[j] += factor * value[j];
    }
    sums[cols()] += factor;
  }

 private:
  const WeightedData& data_;
  Standardisation shifting_;
  Array offset_;
  std::optional<SparseReader<double>> sparse_;
  // For other data: its dense columns, and the shifted levels of each long factor.
  SplitView split_;
  WeightedData dense_data_;
  Standardisation dense_shifting_;
  std::optional<TileReader<double>> dense_;
  std::vector<std::vector<Slot>> shifted_levels_;
};

/// Multiplies rows [line | 1] by one matrix of p + 1 rows. Threads may share it.
class RowMultiplier {
 public:
  RowMultiplier(const DesignRows& rows, const ColMatrix& v);

  using Product = Eigen::Map<const Array>;

  /// One thread's products. Dense rows wait in it until they fill a tile.
  class Queue {
   public:
    explicit Queue(const RowMultiplier& by);

    /// Calls visit(tag, product) for this row, now or in a later call, but in the order of the
    /// rows.
    template <class Visit>
    void push(const SparseLine<double>& line, Index tag, const Visit& visit) {
      if (by_.by_entries_) return visit(tag, gathered(line));
      hold(line, tag);
      if (Index(tags_.size()) == kHeight) flush(visit);
    }

    /// Visits the rows that are waiting.
    template <class Visit>
    void flush(const Visit& visit) {
      if (tags_.empty()) return;
      multiply_held();
      for (Index i = 0; i < Index(tags_.size()); ++i) visit(tags_[i], held_product(i));
      tags_.clear();
    }

   private:
    static constexpr Index kHeight = 64;

    Product gathered(const SparseLine<double>& line);
    void hold(const SparseLine<double>& line, Index tag);
    void multiply_held();
    Product held_product(Index i);

    const RowMultiplier& by_;
    Panels<double> lines_, products_;
    VectorRows<double> product_;
    std::vector<Index> tags_;
  };

 private:
  VectorRows<double> bias_;
  std::optional<VectorRows<double>> by_entries_;
  std::optional<Panels<double>> by_tiles_;
};

/// Whether the model has kept what leverages and standard errors need.
inline bool has_inverse(const LinearModel& model) {
  return model.design.inverse_root.cols() == model.design.rank;
}

/// The rows of the fit, less the parameters that it took.
inline Index residual_degrees(const LinearModel& model) {
  return model.count - model.design.rank - model.has_intercept;
}

/// The entry of Q's first column in a row of weight 1.
inline double constant_entry(const LinearModel& model) {
  return model.has_intercept / std::sqrt(model.weight);
}

/// Throws unless x has the model's columns.
void require_columns(const LinearModel& model, const DataView& x);
/// Throws unless the model has this target.
void require_target(const LinearModel& model, Index target);

}  // namespace pcakit
