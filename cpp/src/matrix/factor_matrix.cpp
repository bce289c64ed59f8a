// Data with factors of many levels. A row costs the same however many levels there are.
#include "kernels/product.hpp"
#include "kernels/write_rows.hpp"
#include "matrix/contrast.hpp"
#include "matrix/dense_scatter.hpp"
#include "matrix/tile_pass.hpp"

namespace pcakit {
namespace {

/// A chunk has at least this many rows for each slot, since it ends by merging the sums of all.
constexpr Index kRowsPerSlot = 8;

/// Some rows of B. `dense` ends in a column of √w.
struct FactorTile {
  double root(Index row) const { return *dense.at(row, dense.cols() - 1); }

  /// Calls visit(row, slot) for each row of each factor.
  template <class Visit>
  PCAKIT_INLINE void for_each_code(const Visit& visit) const {
    for (Index first = 0, rows = dense.rows(); first < Index(slots.size()); first += rows) {
      for (Index i = 0; i < rows; ++i) visit(i, Index(slots[first + i]));
    }
  }

  Panels<double> dense;
  std::vector<Slot> slots{};  // factor after factor
  Lookahead lookahead{};
};

/// Eᵀ·√w·X. One level may have millions of equal terms, so the sums keep their rounding errors.
class SlotSums {
 public:
  SlotSums(Index slots, Index cols)
      : cols_(cols), vectors_(ceil_div(cols, W)), sums_(slots * vectors_) {}

  void add(const FactorTile& tile, const Panels<double>& x) {
    tile.for_each_code([&, sums = sums_.data(), vectors = vectors_](Index row, Index slot) {
      const double root = tile.root(row);
      for (Index v = 0; v < vectors; ++v)
        sums[slot * vectors + v].add(root * load<Vec<double>>(x.at(row, v * W)));
    });
  }

  /// Adds `part`, and clears it for its next use.
  void absorb(SlotSums& part) {
    for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i].add(std::exchange(part.sums_[i], {}));
  }

  Array column(Index j, Range slots) const {
    Array values(slots.size());
    for (Index i = 0; i < slots.size(); ++i)
      values[i] = sums_[(slots.begin + i) * vectors_ + j / W].value()[j % W];
    return values;
  }

  Index cols() const { return cols_; }

 private:
  static constexpr Index W = kLanes<double>;
  Index cols_, vectors_;
  std::vector<DoubleDouble<Vec<double>>> sums_;
};

/// The columns of B are those of the long factors, √w·E·C, and the dense ones, D, in any order.
/// Everything is done in doubles, as a view with a factor is never float32.
class FactorMatrix final : public StandardisedMatrix {
 public:
  FactorMatrix(const WeightedData& data, Standardisation standardisation)
      : StandardisedMatrix(data, std::move(standardisation), false) {
    const Standardisation& s = standardisation_;
    SplitView split(data.view());
    for (const DataView::Strip* strip : split.factors)
      slots_ = factors_.emplace_back(*strip, s, slots_).slots.end;
    dense_ = std::move(split.dense), dense_cols_ = std::move(split.dense_cols);
    static constexpr double kOne = 1;
    dense_.append(DenseBlock{&kOne, DType::f64, rows(), 1, 0, 0});
    std::vector<Index> with_ones = dense_cols_;
    with_ones.push_back(0);
    of_dense_ = s.of_columns(with_ones);
    of_dense_.shift[width()] = of_dense_.offset[width()] = 0, of_dense_.scale[width()] = 1;
  }

  ColumnSums column_sums(Precision) const override {
    begin_pass();
    ColumnSums of_dense(dense_.cols());
    scatter_of_dense(ScatterPrecision::none, of_dense);
    return all_sums(of_dense, dense_by_slot());
  }

  Scatter scatter(Precision, ColumnSums* wanted, ScatterPrecision) const override {
    begin_pass();
    ColumnSums of_dense(dense_.cols());
    const ColMatrix dense = scatter_of_dense(ScatterPrecision::plain, of_dense);
    const SlotSums by_slot = dense_by_slot();
    if (wanted) *wanted = all_sums(of_dense, by_slot);

    Scatter result{unwritten<ColMatrix>(cols(), cols())};
    ColMatrix& matrix = result.matrix;
    const ColMatrix with_dense = assembled(dense, by_slot);
    for (Index j = 0; j < width(); ++j) {
      matrix.col(dense_cols_[j]) = with_dense.col(j);
      matrix.row(dense_cols_[j]) = with_dense.col(j);
    }
    std::vector<std::pair<const Contrast*, const Contrast*>> pairs;
    for (const Contrast& a : factors_) {
      for (const Contrast* b = factors_.data(); b <= &a; ++b) pairs.emplace_back(&a, b);
    }
    const double work = kDoubleDoubleCost * double(rows()) * double(pairs.size());
    threads().for_each(Chunks::one_each(Index(pairs.size()), work), [&](Index pair, Index) {
      const Contrast &a = *pairs[pair].first, &b = *pairs[pair].second;
      const ColMatrix weights =
          &a == &b ? ColMatrix(by_slot.column(width(), a.slots).matrix().asDiagonal())
                   : joint_weights(a, b);
      ColMatrix half(a.cols.size(), b.slots.size());
      for (Index l = 0; l < half.cols(); ++l) half.col(l) = a.transposed_times(weights.col(l));
      auto block = matrix.block(a.cols.begin, b.cols.begin, a.cols.size(), b.cols.size());
      for (Index i = 0; i < half.rows(); ++i) block.row(i) = b.transposed_times(half.row(i));
    });
    mirror_lower_triangle(matrix);
    return result;
  }

  GramProduct gram_times(const MatrixRef& v, Precision, bool want_gram) const override {
    struct Part {
      FactorTile tile;
      Panels<double> product, image, gram;
      SlotSums by_slot;
    };
    begin_pass();
    const Index q = dense_.cols(), k = v.cols(), side = want_gram ? k : 0;
    const Operand operand = operand_of(v);
    Panels<double> image(q, k), gram(side, side);
    SlotSums by_slot(slots_, k);
    pass(
        k, double(2 * q * k + side * side / 2),
        [&](FactorTile tile) {
          const Index depth = tile.dense.rows();
          return Part{std::move(tile), {depth, k}, {q, k}, {side, side}, {slots_, k}};
        },
        [&](Part& part, Range) {
          Lookahead::Cursor& lookahead = part.tile.lookahead.cursor;
          part.product.set_zero();
          add_times(part.tile, operand, part.product);
          add_product<true>(part.tile.dense, part.product, {0, q}, part.image, lookahead);
          part.by_slot.add(part.tile, part.product);
          if (want_gram) add_scatter(part.product, {0, k}, part.gram, lookahead);
        },
        [&](Part& part) {
          image.absorb(part.image), gram.absorb(part.gram), by_slot.absorb(part.by_slot);
        });
    GramProduct result{assembled(image.to_dense(), by_slot), gram.to_dense()};
    mirror_lower_triangle(result.gram);
    return result;
  }

  bool multiply(const Multiplier& m, Precision, const Output& out) const override {
    struct Part {
      FactorTile tile;
      Panels<double> product;
    };
    begin_pass();
    if (m.v.size() == 0) return true;
    const Operand operand = operand_of(m.v);
    const Panels<double> bias(m.bias.matrix().transpose());
    std::atomic<bool> finite{true};
    pass(
        out.cols, double(dense_.cols() * out.cols),
        [&](FactorTile tile) {
          const Index depth = tile.dense.rows();
          return Part{std::move(tile), {depth, out.cols}};
        },
        [&](Part& part, Range rows) {
          add_times(part.tile, operand, part.product);
          if (!write_rows(part.product, bias, rows.begin, 0, out)) finite = false;
        });
    return finite;
  }

  // The residuals are dense, whatever the data is.
  std::optional<double> squares_outside(const MatrixRef& v) const override {
    const double pass_cost = kEntryCost * double(numbers_in_row(data_.view()));
    const double excess = double(cols()) - kAffordablePasses * pass_cost;
    if (excess * double(rows()) * double(v.cols()) > kAffordableDenseWork) return std::nullopt;
    return standardise_dense(data_, standardisation_, false)->squares_outside(v);
  }

  ColMatrix to_dense() const override {
    return standardise_dense(data_, standardisation_, false)->to_dense();
  }

 private:
  /// A matrix V to multiply by: its rows for D, and C·V.
  struct Operand {
    Panels<double> for_dense, by_slot;
  };

  /// Of D, without the column of √w.
  Index width() const { return Index(dense_cols_.size()); }

  /// Calls visit(part, rows) with each tile read into part.tile, for products of k columns that
  /// take `dense_cost` in each row. The rest is as for for_each_tile().
  template <class Make, class Visit, class... Merge>
  void pass(Index k, double dense_cost, const Make& make, const Visit& visit,
            const Merge&... merge) const {
    const TileReader<double> reader(dense_, of_dense_, false);
    const Index q = dense_.cols(), count = Index(factors_.size());
    const Index depth = std::clamp<Index>(rows(), 1, reader.rows_in_cache(q, k));
    Chunks chunks(rows(), dense_cost + double(kReadCost * (q + count * (k + 8))), depth);
    if (sizeof...(Merge) > 0) {
      chunks.size = std::max(chunks.size, round_up(kRowsPerSlot * slots_, depth));
      chunks.state_bytes = 8 * double((2 * slots_ + q + k) * k);
    }
    for_each_tile(
        threads(), chunks, depth, [&] { return make(FactorTile{{depth, q}}); },
        [&](auto& part, Range rows, Range) {
          FactorTile& tile = part.tile;
          reader.read(rows, {0, q}, tile.dense);
          tile.slots.resize(count * rows.size());
          Slot* slot = tile.slots.data();
          for (const Contrast& factor : factors_) {
            read_slots(factor.codes, rows, slot);
            for (const Slot* end = slot + rows.size(); slot < end; ++slot)
              *slot += Slot(factor.slots.begin);
          }
          visit(part, rows);
        },
        merge...);
  }

  Operand operand_of(const MatrixRef& v) const {
    ColMatrix for_dense = ColMatrix::Zero(dense_.cols(), v.cols()), by_slot(slots_, v.cols());
    for (Index j = 0; j < v.cols(); ++j) {
      for_dense.col(j).head(width()) = v.col(j)(dense_cols_);
      for (const Contrast& f : factors_) {
        by_slot.col(j).segment(f.slots.begin, f.slots.size()) =
            f.times(v.col(j).segment(f.cols.begin, f.cols.size()));
      }
    }
    return {Panels<double>(for_dense), Panels<double>(by_slot)};
  }

  /// Adds the tile times V to `product`.
  static void add_times(FactorTile& tile, const Operand& v, Panels<double>& product) {
    product.set_rows(tile.dense.rows());
    add_product<false>(tile.dense, v.for_dense, {0, product.rows()}, product,
                       tile.lookahead.cursor);
    for (Index col = 0; col < product.cols(); col += kLanes<double>) {
      double* const sums = product.at(0, col);
      const double* const table = v.by_slot.at(0, col);
      tile.for_each_code([&](Index row, Index slot) {
        const double root = tile.root(row);
        double* const sum = sums + row * kLanes<double>;
        const auto term = load<Vec<double>>(table + slot * kLanes<double>);
        if (root > 0) store(sum, load<Vec<double>>(sum) + root * term);  // weight 0 hides a gap
      });
    }
  }

  ColMatrix scatter_of_dense(ScatterPrecision products, ColumnSums& sums) const {
    const TileReader<double> reader(dense_, of_dense_, false);
    return accumulate(reader, rows(), dense_.cols(), of_dense_.weights, products, sums, threads())
        .matrix;
  }

  /// Eᵀ·√w·D, whose last column is the weight of each slot.
  SlotSums dense_by_slot() const {
    struct Part {
      FactorTile tile;
      SlotSums sums;
    };
    SlotSums total(slots_, dense_.cols());
    pass(
        dense_.cols(), 0,
        [&](FactorTile tile) { return Part{std::move(tile), {slots_, dense_.cols()}}; },
        [](Part& part, Range) { part.sums.add(part.tile, part.tile.dense); },
        [&](Part& part) { total.absorb(part.sums); });
    return total;
  }

  /// The weight of the rows in each slot of one factor and each of another.
  ColMatrix joint_weights(const Contrast& a, const Contrast& b) const {
    constexpr Index kRows = 1024;
    const Index height = a.slots.size();
    const double* weights = of_dense_.weights;
    std::vector<DoubleDouble<>> sums(height * b.slots.size());
    Slot down[kRows], across[kRows];
    for (const Range some : Tiling{{0, rows()}, kRows}) {
      read_slots(a.codes, some, down), read_slots(b.codes, some, across);
      for (Index i = 0; i < some.size(); ++i) {
        DoubleDouble<>& sum = sums[down[i] + height * across[i]];
        weights ? sum.add(weights[some.begin + i]) : void(++sum.high);
      }
    }
    auto table = unwritten<ColMatrix>(height, b.slots.size());
    for (Index i = 0; i < table.size(); ++i) table(i) = sums[i].value();
    return table;
  }

  /// Bᵀ·X, from Dᵀ·X and the sums of X by slot.
  ColMatrix assembled(const ColMatrix& of_dense, const SlotSums& by_slot) const {
    auto result = unwritten<ColMatrix>(cols(), by_slot.cols());
    for (Index j = 0; j < result.cols(); ++j) {
      result.col(j)(dense_cols_) = of_dense.col(j).head(width());
      for (const Contrast& f : factors_) {
        result.col(j).segment(f.cols.begin, f.cols.size()) =
            f.transposed_times(by_slot.column(j, f.slots));
      }
    }
    return result;
  }

  ColumnSums all_sums(const ColumnSums& of_dense, const SlotSums& by_slot) const {
    ColumnSums sums(cols());
    for (Index j = 0; j < width(); ++j) sums.table.row(dense_cols_[j]) = of_dense.table.row(j);
    for (const Contrast& f : factors_) {
      const Index size = f.cols.size();
      const Array weights = by_slot.column(width(), f.slots);
      const Array inside = weights.head(size), outside = f.sums_of_others(weights).head(size);
      auto own = sums.table.middleRows(f.cols.begin, size);
      own.col(0) = f.transposed_times(weights);
      own.col(1) = f.on * (f.on * inside) + f.off * (f.off * outside);
      // This is under Σ |a| by no more than √n, which serves for choosing units. A gap makes it
      // NaN.
      own.col(2) = f.on.abs() * inside.sqrt() + f.off.abs() * outside.sqrt() + 0 * own.col(0);
    }
    return sums;
  }

  std::vector<Contrast> factors_;
  Index slots_ = 0;
  DataView dense_;
  std::vector<Index> dense_cols_;  // where D's columns are in B
  Standardisation of_dense_;
};

}  // namespace

std::unique_ptr<StandardisedMatrix> standardise_factors(const WeightedData& data,
                                                        Standardisation standardisation) {
  return std::make_unique<FactorMatrix>(data, std::move(standardisation));
}

}  // namespace pcakit
