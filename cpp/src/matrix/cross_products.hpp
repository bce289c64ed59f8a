// Products of some columns with many others, without those of the others with each other.
#pragma once

#include <vector>

#include "matrix/standardised_matrix.hpp"

namespace pcakit {

/// Data with its standardisation. The weights are the data's. The data must outlive it.
struct StandardisedColumns {
  StandardisedColumns(const WeightedData& columns, Standardisation s)
      : data(columns), standardisation(std::move(s)) {
    standardisation.weights = data.weights();
  }

  const WeightedData& data;
  Standardisation standardisation;
};

struct CrossProducts {
  ColMatrix products;  ///< Aᵀ·E
  ColumnSums sums;     ///< Of Y, except that the squares are those of E.
};

/// One pass over E = Y − A·W, or over E = Y if there is no `w`. A is the parts of `a` side by side,
/// and Y is dense. Columns of Y that `wanted` does not list, in ascending order, may be left as 0.
CrossProducts cross_products(const std::vector<StandardisedColumns>& a,
                             const StandardisedColumns& y, const ColMatrix* w = nullptr,
                             const std::vector<Index>* wanted = nullptr);

}  // namespace pcakit
