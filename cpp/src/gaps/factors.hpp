// The distribution of a row's gaps given its values, under a covariance of rank k plus noise.
//
// Let V hold the axes as columns, D their reliabilities, m the gaps, and z the row with zeros in
// them. With G = Vₘᵀ·Vₘ and H = D⁻¹ − G, the row's signal has the coordinates a = H⁻¹·Vᵀ·z, whose
// covariance is K = ridge·H⁻¹. The gaps have the mean Vₘ·a, and the covariance Vₘ·K·Vₘᵀ + noise.
#pragma once

#include "gaps/gapped_rows.hpp"
#include "kernels/gathered.hpp"

namespace pcakit {

/// For each column of the data, its weights on the axes and then on any further directions, in
/// whole vectors. Threads may share it.
class Factors {
 public:
  explicit Factors(const Imputer& model) : Factors(model, model.axes.transpose()) {}
  /// The first columns of `basis` must be the axes.
  Factors(const Imputer& model, const Matrix& basis);

  const Imputer& model() const { return model_; }
  Index rank() const { return model_.axes.rows(); }
  /// The rank in whole vectors.
  Index width() const { return round_up(rank(), kLanes<double>); }
  const double* operator[](Index column) const {
    return weights_.data() + column * weights_.rows();
  }
  auto axes() const { return weights_.topRows(rank()); }

  /// Room for the upper triangle of G, and adding some gaps to it.
  ColMatrix no_gram() const { return ColMatrix::Zero(width(), rank()); }
  void add_gram(Gaps gaps, ColMatrix& gram) const;

  /// H⁻¹
  ColMatrix inverse(const ColMatrix& gram) const;

  /// Calls take(column, fill) for each gap. The coordinates are padded with zeros to width().
  template <class Take>
  void for_each_fill(Gaps gaps, const double* coordinates, const Take& take) const {
    for_each_dot(
        width(), coordinates, gaps.size(), [&](Index e) { return (*this)[gaps[e]]; },
        [&](Index e, double fill) { take(gaps[e], fill); });
  }

 private:
  const Imputer& model_;
  ColMatrix weights_;
  Array roots_;  // of the reliabilities
};

/// One thread's tile of rows with gaps, as ConditionalTile is for a full covariance.
class FactorTile {
 public:
  static Index height_for(Index cols);

  FactorTile(const GappedRows& rows, const Factors& factors, const Standardisation& reading);

  /// The rows of these items, filled. They last until the next call.
  Columns<const double> filled(Range items);

 private:
  const GappedRows& rows_;
  const Factors& factors_;
  const TileReader<double> reader_;
  ColumnBuffer<double> tile_;
};

/// The share of a score that is signal, for an axis of this variance in a matrix of this shape
/// whose other eigenvalues have the mean `noise`. It is Gavish and Donoho's (2017) shrinker, which
/// is 0 for an eigenvalue that noise alone would reach, and probabilistic PCA's for many rows.
Vector reliability_of(const Array& variances, double noise, double rows, double cols);

}  // namespace pcakit
