#include "matrix/dense_scatter.hpp"

#include "matrix/column_tile.hpp"
#include "matrix/int16_tile.hpp"
#include "matrix/tile_pass.hpp"

namespace pcakit {
namespace {

/// The arguments of accumulate().
template <class T>
struct Job {
  const TileReader<T>& reader;
  Index rows, cols;
  const double* weights;
  ScatterPrecision products;
  Threads& threads;
};

/// One pass over B in tiles of this kind.
template <class Tile, class T = typename Tile::Number>
class ScatterPass {
 public:
  ScatterPass(const Job<T>& job, ColumnSums& totals)
      : reader_(job.reader),
        rows_(job.rows),
        cols_(job.cols),
        side_(job.products == ScatterPrecision::none ? 0 : cols_),
        depth_(std::min(rows_, Tile::rows_for(cols_, job.products))),
        weights_(job.weights),
        threads_(job.threads),
        totals_(totals),
        sums_(3, totals.table.rows()),
        scatter_(side_, side_) {}

  Scatter run() {
    if (rows_ > 0) side_ > kWidestPrivateScatter || kRounds ? split_columns() : split_rows();
    totals_.table += sums_.to_dense().transpose().array();
    ColMatrix& matrix = result_.matrix = unwritten<ColMatrix>(side_, side_);
    for_each_column(threads_, side_, side_, [&](Index j) {
      scatter_.copy_row(j, j, &matrix(0, j));
      const double* column = scatter_.at(0, j);
      for (Index i = j; i < side_; ++i) matrix(i, j) = column[i * kLanes<T>];
    });
    return std::move(result_);
  }

 private:
  static constexpr bool kRounds = std::is_same_v<Tile, Int16Tile<false>>;

  /// Threads take chunks of rows, each into sums of its own.
  void split_rows() {
    struct Part {
      Tile input;
      PanelSums<T> scatter;
      Lookahead lookahead;
    };
    const Index p = cols_, side = side_;
    const Index fetches = Tile::fetches_for(depth_, p);
    for_each_tile(
        threads_, Chunks(rows_, double(p * (side / 2 + kReadCost)), depth_), depth_,
        [&] { return Part{{depth_, p, sums_.cols()}, {side, side}, {}}; },
        [&](Part& part, Range rows, Range next) {
          part.input.read(reader_, rows, {0, p}, weights_);
          if (side == 0) return;
          reader_.prefetch(next, {0, p}, fetches, part.lookahead);
          part.input.add_scatter_to(part.scatter, {0, p}, part.lookahead.cursor);
        },
        [&](Part& part) {
          sums_.absorb(part.input.sums());
          scatter_.absorb(part.scatter);
        });
  }

  /// Threads read a few tiles together, then each takes some columns of the one scatter matrix.
  void split_columns() {
    const Index p = cols_;
    const Index fitting = kSharedTileBytes / (depth_ * p * Index(sizeof(T))) / 2 * 2;
    std::vector<Tile> inputs;
    while (Index(inputs.size()) < std::min(std::max<Index>(fitting, 2), ceil_div(rows_, depth_))) {
      inputs.emplace_back(depth_, p, sums_.cols());
    }
    for (const Range round : Tiling{{0, rows_}, Index(inputs.size()) * depth_}) {
      const Tiling tiles{round, depth_};
      threads_.monitor.set_stage(double(round.begin) / double(rows_));
      threads_.for_each(Chunks(tiles.count(), double(kReadCost * kDepth * p)),
                        [&](Index begin, Index end) {
                          for (Index t = begin; t < end; ++t)
                            inputs[t].read(reader_, tiles[t], {0, p}, weights_);
                        });
      threads_.for_each(Chunks(p, double(tiles.count() * kDepth * p / 2), kTileCols<T>),
                        [&](Index begin, Index end) {
                          Lookahead::Cursor nothing;
                          for (Index t = 0; t < tiles.count(); ++t) {
                            inputs[t].add_scatter_to(scatter_, {begin, end}, nothing);
                          }
                        });
    }
    threads_.monitor.set_stage({});
    if constexpr (kRounds) result_.noise = Array::Zero(p);
    for (Tile& input : inputs) {
      sums_.absorb(input.sums());
      if constexpr (kRounds) input.bound_noise(result_.noise);
    }
  }

  const TileReader<T>& reader_;
  const Index rows_, cols_, side_, depth_;
  const double* weights_;
  Threads& threads_;
  ColumnSums& totals_;
  PanelSums<T> sums_, scatter_;
  Scatter result_;
};

/// Takes the column sums of wide data, with a slab of columns for each thread. That saves a fifth
/// of a fit of 50 × 400,000.
template <class T>
void split_slabs(const TileReader<T>& reader, Index rows, const double* weights, ColumnSums& sums,
                 Threads& threads) {
  // A tile fits the L1 cache, and is as deep as still leaves long runs of memory.
  const Index cells = kL1Bytes / Index(sizeof(T));
  const Index depth = std::min<Index>(rows, reader.is_turned() ? 128 : rows <= 32 ? 32 : 8);
  const Index width = std::min<Index>(cells / round_up(depth, 8) / 16 * 16, kWidestSlab);
  for_each_tile(
      threads, Chunks(sums.table.rows(), double(kReadCost * (rows + 4)), width), width,
      [&] { return SummingTile<T>(depth, width, width); },
      [&](SummingTile<T>& input, Range cols, Range) {
        for (const Range some : Tiling{{0, rows}, depth}) input.read(reader, some, cols, weights);
        for (int i = 0; i < 3; ++i)
          input.sums().copy_row(i, cols.size(), &sums.table(cols.begin, i));
        input.sums().set_zero();
      });
}

}  // namespace

template <class T>
Scatter accumulate(const TileReader<T>& reader, Index rows, Index cols, const double* weights,
                   ScatterPrecision products, ColumnSums& sums, Threads& threads) {
  if (products == ScatterPrecision::none && rows > 0 && cols > std::max<Index>(rows, kWidestSlab)) {
    split_slabs(reader, rows, weights, sums, threads);
    return {};
  }
  const Job<T> job{reader, rows, cols, weights, products, threads};
  if constexpr (std::is_same_v<T, float>) {
    if (products == ScatterPrecision::int16) return ScatterPass<Int16Tile<false>>(job, sums).run();
    if (products == ScatterPrecision::bytes && kPairsAreFast && cols >= kNarrowestForPairs) {
      return ScatterPass<Int16Tile<true>>(job, sums).run();
    }
  }
  // Fewer columns than a register tile has rows would leave it idle, so those are gathered.
  const bool as_columns = reader.is_turned()
                              ? products == ScatterPrecision::none || cols <= kWidestForColumns
                              : cols <= kTileRows - 1;
  if (as_columns && rows >= 16 * kLanes<T>) return ScatterPass<ColumnTile<T>>(job, sums).run();
  return ScatterPass<SummingTile<T>>(job, sums).run();
}

template Scatter accumulate(const TileReader<float>&, Index, Index, const double*, ScatterPrecision,
                            ColumnSums&, Threads&);
template Scatter accumulate(const TileReader<double>&, Index, Index, const double*,
                            ScatterPrecision, ColumnSums&, Threads&);

}  // namespace pcakit
