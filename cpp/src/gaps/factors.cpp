#include "gaps/factors.hpp"

namespace pcakit {

Factors::Factors(const Imputer& model, const Matrix& basis)
    : model_(model),
      weights_(zeros<ColMatrix>(round_up(basis.cols(), kLanes<double>), basis.rows())),
      roots_(model.reliability.cwiseSqrt()) {
  weights_.topRows(basis.cols()) = basis.transpose();
}

void Factors::add_gram(Gaps gaps, ColMatrix& gram) const {
  constexpr Index W = kLanes<double>;
  const auto row = [&](Index e) { return (*this)[gaps[e]]; };
  for (Index a = 0; gaps.size() > 0 && a < rank(); ++a) {  // on and above the diagonal
    add_combination(
        round_up(a + 1, W), gaps.size(), [&](Index e) { return row(e)[a]; }, row, &gram(0, a));
  }
}

// H⁻¹ = R·(I − R·G·R)⁻¹·R with R² = D, which holds for a reliability of 0 too.
ColMatrix Factors::inverse(const ColMatrix& gram) const {
  ColMatrix inverse = inverse_by_sweeping(
      rank(), [&](Index i, Index j) { return (i == j) - roots_[i] * gram(j, i) * roots_[j]; });
  scale_both_sides(inverse, roots_);
  return inverse;
}

Index FactorTile::height_for(Index cols) {
  return std::clamp<Index>(kSharedTileBytes / (8 * cols), 8, 256);
}

FactorTile::FactorTile(const GappedRows& rows, const Factors& factors,
                       const Standardisation& reading)
    : rows_(rows),
      factors_(factors),
      reader_(rows.view().values, reading, true),
      tile_(rows.cols(), std::min(rows.items(), height_for(rows.cols()))) {}

Columns<const double> FactorTile::filled(Range items) {
  rows_.read(reader_, items, tile_.columns());
  const ColMatrix scores =
      factors_.axes() * tile_.top(rows_.cols()).leftCols(items.size()).matrix();
  Eigen::VectorXd coordinates = Eigen::VectorXd::Zero(factors_.width());
  for (Index i = 0; i < items.size(); ++i) {
    const Gaps gaps = rows_.gaps(items.begin + i);
    ColMatrix gram = factors_.no_gram();
    factors_.add_gram(gaps, gram);
    coordinates.head(factors_.rank()) = factors_.inverse(gram) * scores.col(i);
    double* row = tile_.columns()[i];
    factors_.for_each_fill(gaps, coordinates.data(), [=](Index j, double fill) { row[j] = fill; });
  }
  return tile_.factors();
}

Vector reliability_of(const Array& variances, double noise, double rows, double cols) {
  constexpr double kMost = 1 - 1e-10;  // so that a row with no values still has a solution
  const double beta = std::min(rows, cols) / std::max(rows, cols);
  const Array share = noise * reciprocal(variances);
  const Array reliability =
      ((1 - (1 + beta) * share).square() - 4 * beta * share.square()).max(0.0);
  return (variances > square(1 + std::sqrt(beta)) * noise)
      .select(reliability.sqrt().min(kMost), 0.0);
}

}  // namespace pcakit
