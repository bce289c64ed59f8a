#include "gaps/low_rank_pass.hpp"

#include "gaps/survey.hpp"
#include "kernels/product.hpp"
#include "matrix/standardised_matrix.hpp"

namespace pcakit {
namespace {

/// The columns of a tile, and the bytes that a band of rows may keep between its two sweeps.
constexpr Index kSlab = 192, kBandBytes = 16 << 20;

/// The second row of GapSums::overall, where e is the share of the noise that a row has values for.
/// The third is LowRankSums::seen_scores, and those under it are Σ w·K.
enum ResidualSum { kShares, kResiduals, kSquaredResiduals };  // Σ w·e, Σ w·Q, Σ w·Q²/e

/// Takes a band of rows at a time, and reads it twice. The first sweep goes along the rows, to find
/// their coordinates and Z·B. The second goes down the columns. So no thread needs sums of size p.
class LowRankPass {
 public:
  LowRankPass(const GappedRows& rows, const Imputer& model, const Matrix& basis, Threads& threads)
      : rows_(rows),
        threads_(threads),
        factors_(model, basis),
        reading_(weighted(standardisation_of(model))),
        reader_(rows.view().values, reading_, false),
        k_(factors_.rank()),
        b_(basis.cols()),
        spread_width_(round_up(2 * k_, W)),
        height_(std::clamp<Index>(round_up(rows.rows() / 8, 16), 16, 128)),
        slabs_{{0, rows.cols()}, kSlab},
        noise_(Array(model.noise).sum()) {
    for (const Range cols : slabs_) basis_.emplace_back(basis.middleRows(cols.begin, cols.size()));
    const Matrix totals = row_totals(rows, k_);
    sums_ = {zeros<Matrix>(rows.cols(), b_ + k_ + 3), Matrix::Zero(k_ + 3, totals.cols()), {}};
    sums_.overall.row(0) = totals;
  }

  GapSums run() {
    const Index fitting = kBandBytes / (8 * (k_ * spread_width_ + 2 * b_)) / height_;
    for (const Range band : Tiling{{0, rows_.rows()}, std::max<Index>(fitting, 2) * height_}) {
      tiles_ = {band, height_};
      items_ = rows_.items_in(band);
      products_.clear();
      for (const Range rows : tiles_) products_.emplace_back(rows.size(), b_ + 1);
      coordinates_ = ColMatrix(ColMatrix::Zero(factors_.width(), items_.size()));
      spreads_ = ColMatrix(ColMatrix::Zero(spread_width_, k_ * items_.size()));
      threads_.monitor.set_stage(double(band.begin) / double(rows_.rows()));
      along_rows();
      down_columns();
    }
    threads_.monitor.set_stage({});
    return std::move(sums_);
  }

 private:
  static constexpr Index W = kLanes<double>;

  struct RowWork {
    Panels<double> tile;
    Matrix overall;
  };

  Standardisation weighted(Standardisation s) const {
    s.weights = rows_.weights().data;
    return s;
  }

  double cost_per_cell() const {
    const double share = rows_.gaps_per_item() / double(rows_.cols());
    return double(kReadCost + b_) + share * double(4 * k_ * k_);
  }

  void along_rows() {
    threads_.reduce(
        Chunks::one_each(tiles_.count(),
                         cost_per_cell() * double(tiles_.whole.size() * rows_.cols())),
        [&] { return RowWork{{height_, kSlab}, Matrix::Zero(k_ + 3, sums_.overall.cols())}; },
        [&](RowWork& work, Index t, Index) { solve_rows(work, tiles_[t], products_[t]); },
        [&](RowWork& work) { drain(work.overall, sums_.overall); });
  }

  void solve_rows(RowWork& work, Range rows, Panels<double>& product) {
    const Range items = rows_.items_in(rows);
    std::vector<ColMatrix> grams(items.size(), factors_.no_gram());
    Array squares = Array::Zero(rows.size()), shares = Array::Ones(rows.size());
    for (Index s = 0; s < slabs_.count(); ++s) {
      rows_.read(reader_, rows, slabs_[s], work.tile);
      Lookahead::Cursor nothing;
      add_product<false>(work.tile, basis_[s], {0, rows.size()}, product, nothing);
      add_row_squares(work.tile, squares);
      for (Index item = items.begin; item < items.end; ++item)
        factors_.add_gram(rows_.gaps(item).within(slabs_[s]), grams[item - items.begin]);
    }

    Eigen::VectorXd scores(k_), seen = Eigen::VectorXd::Zero(k_);
    for (Index i = 0; i < rows.size(); ++i) {
      product.copy_row(i, k_, scores.data());
      seen += scores.cwiseAbs2();
    }
    work.overall.row(2).head(k_) += seen;
    for (Index item = items.begin; item < items.end; ++item) {
      const Index at = item - items_.begin, row = rows_.row(item);
      const ColMatrix& gram = grams[item - items.begin];
      const Index gaps = rows_.gaps(item).size();
      const ColMatrix inverse = factors_.inverse(gram, gaps);
      product.copy_row(row - rows.begin, k_, scores.data());
      coordinates_.col(at).head(k_) = inverse * scores;
      auto spread = spreads_.middleCols(k_ * at, k_);
      spread.middleRows(k_, k_) = rows_.weight(row) * factors_.ridge(gaps) * inverse;
      spread.topRows(k_) =
          ColMatrix(gram.topRows(k_).selfadjointView<Eigen::Upper>()) * spread.middleRows(k_, k_);
      work.overall.bottomLeftCorner(k_, k_) += spread.middleRows(k_, k_);
    }
    add_fills(rows, product, squares, shares);

    for (Index i = 0; i < rows.size(); ++i) {
      const double w = rows_.weight(rows.begin + i);
      *product.at(i, b_) = std::sqrt(w);  // so that the second sweep also sums each column
      product.copy_row(i, k_, scores.data());
      const double residual = squares[i] - scores.squaredNorm(), share = w * shares[i];
      if (!(share > 0)) continue;
      work.overall(1, 0) += share, work.overall(1, 1) += residual;
      work.overall(1, 2) += square(residual) / share;
    }
  }

  static void add_row_squares(const Panels<double>& tile, Array& squares) {
    for (Index i = 0; i < tile.rows(); ++i) {
      Vec<double> sum{};
      for (Index j = 0; j < tile.cols(); j += W) {
        const auto z = load<Vec<double>>(tile.at(i, j));
        sum += z * z;
      }
      add_across_lanes<double, 1>(&sum);
      squares[i] += sum[0];
    }
  }

  /// Adds what the fills give to Z·B and to the rows' squares, and takes their noise off `shares`.
  void add_fills(Range rows, Panels<double>& product, Array& squares, Array& shares) const {
    const Range items = rows_.items_in(rows);
    const double per_noise = noise_ > 0 ? 1 / noise_ : 0, *noise = factors_.model().noise.data();
    ColMatrix added = ColMatrix::Zero(round_up(b_, W), items.size());
    for (const Range cols : slabs_) {
      for (Index item = items.begin; item < items.end; ++item) {
        const Gaps gaps = rows_.gaps(item).within(cols);
        double fills[kSlab], *next = fills, sum = 0, lost = 0;
        factors_.for_each_fill(
            gaps, &coordinates_(0, item - items_.begin),
            [&](Index j, double fill) { *next++ = fill, sum += fill * fill, lost += noise[j]; });
        add_combination(
            added.rows(), gaps.size(), [&](Index e) { return fills[e]; },
            [&](Index e) { return factors_[gaps[e]]; }, &added(0, item - items.begin));
        const Index i = rows_.row(item) - rows.begin;
        squares[i] += sum, shares[i] -= lost * per_noise;
      }
    }
    for (Index item = items.begin; item < items.end; ++item) {
      for (Index c = 0; c < b_; ++c)
        *product.at(rows_.row(item) - rows.begin, c) += added(c, item - items.begin);
    }
  }

  struct ColumnWork {
    Panels<double> tile, image;
    ColMatrix unseen;  // for each column: Σ vᵀ·K·G, and then Σ vᵀ·K
    Array squares;
  };

  void down_columns() {
    threads_.for_each(
        Chunks(rows_.cols(), cost_per_cell() * double(tiles_.whole.size()), kSlab),
        [&] {
          return ColumnWork{
              {height_, kSlab}, {kSlab, b_ + 1}, {spread_width_, kSlab}, Array(kSlab)};
        },
        [&](ColumnWork& work, Index begin, Index end) {
          for (const Range cols : Tiling{{begin, end}, kSlab}) sum_slab(work, cols);
        });
  }

  void sum_slab(ColumnWork& work, Range cols) {
    work.image.set_zero(), work.unseen.setZero(), work.squares.setZero();
    for (Index t = 0; t < tiles_.count(); ++t) {
      const Range rows = tiles_[t], items = rows_.items_in(rows);
      reader_.read(rows, cols, work.tile);
      for (Index item = items.begin; item < items.end; ++item) {
        const Index at = item - items_.begin, i = rows_.row(item) - rows.begin;
        const Gaps gaps = rows_.gaps(item).within(cols);
        factors_.for_each_fill(gaps, &coordinates_(0, at), [&](Index j, double fill) {
          *work.tile.at(i, j - cols.begin) = fill;
        });
        const double* spread = &spreads_(0, k_ * at);
        for (const Index j : gaps) {
          add_combination(
              spread_width_, k_, [v = factors_[j]](Index a) { return v[a]; },
              [&](Index a) { return spread + a * spread_width_; }, &work.unseen(0, j - cols.begin));
        }
      }
      Lookahead::Cursor nothing;
      add_product<true>(work.tile, products_[t], {0, cols.size()}, work.image, nothing);
      for (Index j = 0; j < cols.size(); j += W) {
        const Eigen::Map<const Eigen::Array<double, W, Eigen::Dynamic>> panel(work.tile.at(0, j), W,
                                                                              rows.size());
        work.squares.segment<W>(j) += panel.square().rowwise().sum();
      }
    }
    for (Index j = 0; j < cols.size(); ++j) {
      auto to = sums_.by_column.row(cols.begin + j);
      for (Index c = 0; c <= b_; ++c) to[c] += *work.image.at(j, c);
      to[b_ + 1] += work.squares[j];
      to[b_ + 2] += work.unseen.col(j).segment(k_, k_).dot(factors_.axes().col(cols.begin + j));
      to.tail(k_) += work.unseen.col(j).head(k_);
    }
  }

  const GappedRows& rows_;
  Threads& threads_;
  const Factors factors_;
  const Standardisation reading_;
  const TileReader<double> reader_;
  const Index k_, b_, spread_width_, height_;
  const Tiling slabs_;
  const double noise_;
  std::vector<Panels<double>> basis_;  // a slab in each
  GapSums sums_;

  // The current band.
  Tiling tiles_{};
  Range items_{};
  std::vector<Panels<double>> products_;  // for each tile: Z·B, and the roots of the weights
  ColMatrix coordinates_;                 // for each item: √w·a
  ColMatrix spreads_;                     // for each item: w·G·K, and under it w·K
};

}  // namespace

GapSums measure_low_rank(const GappedRows& rows, const Imputer& model, const Matrix& basis,
                         Threads& threads) {
  return LowRankPass(rows, model, basis, threads).run();
}

LowRankSums::LowRankSums(const GapSums& found, Index rank) {
  const Matrix& table = found.by_column;
  const Index b = table.cols() - rank - 3;
  image = reordered<ColMatrix>(table.leftCols(b));
  sums = table.col(b), squares = table.col(b + 1), unseen_squares = table.col(b + 2);
  unseen_image = reordered<ColMatrix>(table.rightCols(rank));
  seen_scores = found.overall.row(2).head(rank);
  uncertainty = found.overall.bottomLeftCorner(rank, rank);
  // Both the mean and the variance of a row's Q are in proportion to its share e.
  const auto q = found.overall.row(1);
  const double mean = q[kResiduals] / q[kShares], weight = totals_in(found).weight;
  residual_spread = mean > 0 ? (q[kSquaredResiduals] / square(mean) - q[kShares]) / weight : 0;
}

}  // namespace pcakit
