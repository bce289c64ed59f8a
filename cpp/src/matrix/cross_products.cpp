#include "matrix/cross_products.hpp"

#include "input/sparse_reader.hpp"
#include "matrix/summing_tile.hpp"

namespace pcakit {
namespace {

/// The columns of Y that share one reading of A.
constexpr Index kSlabOfTargets = 480;
/// A task has this many terms for each sum that it merges. Sparse sums cost more for each term.
constexpr Index kDenseTermsPerMerge = 2048, kSparseTermsPerMerge = 16;

/// One thread's tile of a part of A, with that part's rows of W and of AᵀE for one slab.
class LeftTile {
 public:
  explicit LeftTile(Index height, Index width) : sums_(height, width) {}
  virtual ~LeftTile() = default;

  virtual void read(Range rows) = 0;
  virtual void set_coefficients(const MatrixRef& w) = 0;
  /// e −= A·W
  virtual void subtract_from(Panels<double>& e) const = 0;
  /// Adds AᵀE to the sums.
  virtual void add_cross(const Panels<double>& e, Lookahead::Cursor& lookahead) = 0;
  /// Adds the sums to `total`, and clears them.
  virtual void drain_into(Eigen::Ref<ColMatrix> total) {
    for (Index j = 0; j < total.cols(); ++j) {
      const double* column = sums_.at(0, j);
      for (Index i = 0; i < total.rows(); ++i) total(i, j) += column[i * kLanes<double>];
    }
    sums_.set_zero();
  }

 protected:
  Panels<double> sums_, negated_w_{0, 0};
};

class DenseLeftTile final : public LeftTile {
 public:
  DenseLeftTile(const TileReader<double>& reader, Index depth, Index cols, Index width)
      : LeftTile(cols, width), reader_(reader), tile_(depth, cols) {}

  void read(Range rows) override { reader_.read(rows, {0, tile_.cols()}, tile_); }
  void set_coefficients(const MatrixRef& w) override { negated_w_ = Panels<double>(-w); }
  void subtract_from(Panels<double>& e) const override {
    Lookahead::Cursor nothing;
    add_product<false>(tile_, negated_w_, {0, tile_.rows()}, e, nothing);
  }
  void add_cross(const Panels<double>& e, Lookahead::Cursor& lookahead) override {
    add_product<true>(tile_, e, {0, tile_.cols()}, sums_, lookahead);
  }

 private:
  const TileReader<double>& reader_;
  Panels<double> tile_;
};

/// Holds rows of M − outer·innerᵀ as those of [M | outer].
class SparseLeftTile final : public LeftTile {
 public:
  SparseLeftTile(const SparseReader<double>& reader, Index width)
      : LeftTile(reader.width() + 1, width), reader_(reader), line_(reader.width()) {}

  void read(Range rows) override {
    entries_.clear(), ends_.clear();
    for (Index i = rows.begin; i < rows.end; ++i) {
      reader_.read(i, line_);
      for (Index e = 0; e < line_.size; ++e)
        entries_.push_back({line_.index[e] * W, line_.value[e]});
      entries_.push_back({reader_.width() * W, reader_.outer[i]});
      ends_.push_back(entries_.size());
    }
  }
  void set_coefficients(const MatrixRef& w) override {
    ColMatrix negated(w.rows() + 1, w.cols());
    negated << -w, reader_.inner.matrix().transpose().lazyProduct(w);
    negated_w_ = Panels<double>(negated);
  }
  void subtract_from(Panels<double>& e) const override {
    for_each_vector(e.cols(), [&](Index row, Index col, const Entry* entry, const Entry* end) {
      const double* w = negated_w_.at(0, col);
      auto sum = load<Vec<double>>(e.at(row, col));
      for (; entry < end; ++entry) sum += entry->value * load<Vec<double>>(w + entry->offset);
      store(e.at(row, col), sum);
    });
  }
  void add_cross(const Panels<double>& e, Lookahead::Cursor&) override {
    for_each_vector(e.cols(), [&](Index row, Index col, const Entry* entry, const Entry* end) {
      const auto right = load<Vec<double>>(e.at(row, col));
      for (double* sums = sums_.at(0, col); entry < end; ++entry) {
        double* sum = sums + entry->offset;
        store(sum, load<Vec<double>>(sum) + entry->value * right);
      }
    });
  }
  void drain_into(Eigen::Ref<ColMatrix> total) override {
    for (Index j = 0; j < total.cols(); ++j)
      total.col(j) -= *sums_.at(reader_.width(), j) * reader_.inner.matrix();
    LeftTile::drain_into(total);
  }

 private:
  static constexpr Index W = kLanes<double>;
  struct Entry {
    Index offset;  // of its column's row in a panel
    double value;
  };

  /// Goes a panel at a time, so that one panel of W or of the sums stays in cache.
  template <class Visit>
  void for_each_vector(Index cols, const Visit& visit) const {
    for (Index col = 0; col < cols; col += W) {
      const Entry* begin = entries_.data();
      for (Index row = 0, rows = Index(ends_.size()); row < rows; ++row) {
        const Entry* end = entries_.data() + ends_[row];
        visit(row, col, std::exchange(begin, end), end);
      }
    }
  }

  const SparseReader<double>& reader_;
  SparseLine<double> line_;
  std::vector<Entry> entries_;
  std::vector<std::size_t> ends_;
};

/// What the threads share of a part of A.
class LeftPart {
 public:
  LeftPart(const StandardisedColumns& a, Index first) : cols{first, first + a.data.cols()} {
    if (a.data.view().sparse()) {
      sparse_.emplace(a.data, a.standardisation, true);
    } else {
      dense_.emplace(a.data.view(), a.standardisation, false);
    }
  }

  std::unique_ptr<LeftTile> make_tile(Index depth, Index width) const {
    if (sparse_) return std::make_unique<SparseLeftTile>(*sparse_, width);
    return std::make_unique<DenseLeftTile>(*dense_, depth, cols.size(), width);
  }
  /// The cost of a row, for each column of Y.
  double cost() const { return sparse_ ? 3 * (sparse_->mean_size() + 1) : double(cols.size()); }
  Index rows_per_merge() const {
    if (!sparse_) return kDenseTermsPerMerge;
    return Index(double(kSparseTermsPerMerge * cols.size()) / (sparse_->mean_size() + 1));
  }

  const Range cols;

 private:
  std::optional<TileReader<double>> dense_;
  std::optional<SparseReader<double>> sparse_;
};

/// Slabs of nearly equal width that cover the wanted columns, and skip long gaps between them.
std::vector<Range> slabs_over(Index cols, const std::vector<Index>* wanted) {
  constexpr Index kLongGap = 32;
  std::vector<Range> runs, slabs;
  if (!wanted) runs.push_back({0, cols});
  for (std::size_t i = 0; wanted && i < wanted->size(); ++i) {
    const Index j = (*wanted)[i];
    if (runs.empty() || j > runs.back().end + kLongGap) runs.push_back({j, j});
    runs.back().end = j + 1;
  }
  for (const Range run : runs) {
    const Index even = ceil_div(run.size(), ceil_div(run.size(), kSlabOfTargets));
    for (const Range slab : Tiling{run, round_up(even, kTileCols<double>)}) slabs.push_back(slab);
  }
  return slabs;
}

/// e += y, and adds the squares of each column of the result to `squares`.
void add_and_square(const Panels<double>& y, Panels<double>& e, double* squares) {
  for (Index col = 0; col < y.cols(); col += kLanes<double>) {
    Vec<double> sum{};
    for (Index row = 0; row < y.rows(); ++row) {
      const auto x = load<Vec<double>>(e.at(row, col)) + load<Vec<double>>(y.at(row, col));
      store(e.at(row, col), x);
      sum += x * x;
    }
    store(squares + col, load<Vec<double>>(squares + col) + sum);
  }
}

}  // namespace

CrossProducts cross_products(const std::vector<StandardisedColumns>& a,
                             const StandardisedColumns& y, const ColMatrix* w,
                             const std::vector<Index>* wanted) {
  std::vector<LeftPart> left;
  double cost = kReadCost;
  Index p = 0, least_rows = kDepth, width = 0;
  for (const StandardisedColumns& part : a) {
    left.emplace_back(part, p);
    p = left.back().cols.end, cost += left.back().cost() * (w ? 2 : 1);
    least_rows = std::max(least_rows, round_up(left.back().rows_per_merge(), kDepth));
  }
  const Index n = y.data.rows(), t = y.data.cols(), depth = std::min(n, kDepth);
  CrossProducts result{zeros<ColMatrix>(p, t), ColumnSums(t)};
  const std::vector<Range> slabs = slabs_over(t, wanted);
  if (n == 0 || slabs.empty()) return result;
  for (const Range slab : slabs) width = std::max(width, slab.size());

  // A task is some rows of one slab.
  const Index height = std::max(least_rows, Chunks(n, cost * double(width), kDepth).size);
  const Tiling bands{{0, n}, round_up(ceil_div(n, ceil_div(n, height)), kDepth)};
  const Index count = Index(slabs.size()) * bands.count();
  Chunks tasks = Chunks::one_each(count, cost * double(width) * double(n) * double(slabs.size()));
  tasks.state_bytes = 8 * double(p * (depth + 2 * width));

  struct Part {
    SummingTile<double> y;
    Panels<double> residuals;
    Array squares;
    std::vector<std::unique_ptr<LeftTile>> tiles{};
    Range slab{};
    Lookahead lookahead{};
  };
  const TileReader<double> reader(y.data.view(), y.standardisation, false);
  y.data.threads().reduce(
      tasks,
      [&] {
        Part part{{depth, width, width},
                  {w ? depth : 0, width},
                  Array::Zero(round_up(width, kLanes<double>))};
        for (const LeftPart& each : left) part.tiles.push_back(each.make_tile(depth, width));
        return part;
      },
      [&](Part& part, Index task, Index) {
        const Range slab = part.slab = slabs[task / bands.count()];
        for (std::size_t i = 0; w && i < left.size(); ++i) {
          const Range own = left[i].cols;
          part.tiles[i]->set_coefficients(w->block(own.begin, slab.begin, own.size(), slab.size()));
        }
        const Tiling tiles{bands[task % bands.count()], depth};
        for (const Range rows : tiles) {
          part.y.read(reader, rows, slab, y.data.weights());
          for (const auto& tile : part.tiles) tile->read(rows);
          if (w) {
            part.residuals.set_rows(rows.size()), part.residuals.set_cols(slab.size());
            part.residuals.set_zero();
            for (const auto& tile : part.tiles) tile->subtract_from(part.residuals);
            add_and_square(part.y.tile(), part.residuals, part.squares.data());
          }
          const Index fetches = kernel_fetches<double>(p, slab.size(), depth);
          reader.prefetch(tiles.after(rows), slab, fetches, part.lookahead);
          for (const auto& tile : part.tiles)
            tile->add_cross(w ? part.residuals : part.y.tile(), part.lookahead.cursor);
        }
      },
      [&](Part& part) {
        const Index first = part.slab.begin, size = part.slab.size();
        for (std::size_t i = 0; i < left.size(); ++i) {
          const Range own = left[i].cols;
          part.tiles[i]->drain_into(result.products.block(own.begin, first, own.size(), size));
        }
        ColMatrix sums = part.y.sums().to_dense();
        if (w) sums.row(1) = part.squares.head(width).transpose();
        result.sums.table.middleRows(first, size) += sums.leftCols(size).transpose().array();
        part.y.sums().set_zero();
        part.squares.setZero();
      });
  return result;
}

}  // namespace pcakit
