#include "passes/dense_scatter.hpp"

#include "passes/column_tile.hpp"
#include "passes/paired_tile.hpp"

namespace pcakit {
namespace {

/// Up to this width each thread keeps a scatter matrix of its own, in its L2 cache.
constexpr Index kWidestPrivateScatter = 256;
/// Under this width, converting floats to pairs takes longer than it saves.
constexpr Index kNarrowestForPairs = 32;
/// Up to this width, transposing a tile costs more than adding up the lanes of dot products.
constexpr Index kWidestForColumns = 64;
/// Up to this width, gathering the columns from rows costs less than a register tile leaves idle.
constexpr Index kWidestToGather = kTileRows - 1;

/// The arguments of accumulate().
template <class T>
struct Job {
  const TileReader<T>& reader;
  Index rows, cols;
  const double* weights;
  Products products;
  Team& team;
};

/// One pass over B in tiles of this kind.
template <class Tile, class T = typename Tile::Number>
class ScatterPass {
 public:
  ScatterPass(const Job<T>& job, ColumnSums& totals)
      : reader_(job.reader),
        rows_(job.rows),
        cols_(job.cols),
        side_(job.products == Products::none ? 0 : cols_),
        depth_(std::min(rows_, Tile::rows_for(cols_, job.products))),
        weights_(job.weights),
        team_(job.team),
        totals_(totals),
        sums_(3, totals.table.rows()),
        scatter_(side_, side_) {}

  Scatter run() {
    if (rows_ > 0) side_ > kWidestPrivateScatter || kRounds ? split_columns() : split_rows();
    totals_.table += sums_.to_dense().transpose().array();
    result_.matrix = scatter_.to_dense();
    mirror_lower_triangle(result_.matrix);
    return std::move(result_);
  }

 private:
  static constexpr bool kRounds = std::is_same_v<Tile, PairedTile<false>>;

  /// Threads take chunks of rows, each into sums of its own.
  void split_rows() {
    struct Part {
      Tile input;
      PanelSums<T> scatter;
      Lookahead lookahead;
    };
    const Index p = cols_, side = side_;
    const Index fetches = Tile::fetches_for(depth_, p);
    team_.reduce(
        Chunks(rows_, double(p * (side / 2 + 16)), depth_),
        [&] { return Part{{depth_, p, sums_.cols()}, {side, side}, {}}; },
        [&](Part& part, Index begin, Index end) {
          const Tiling tiles{{begin, end}, depth_};
          for (const Range rows : tiles) {
            part.input.read(reader_, rows, {0, p}, weights_);
            if (side == 0) continue;
            reader_.queue(tiles.after(rows), {0, p}, part.lookahead);
            part.lookahead.start(fetches);
            part.input.add_scatter_to(part.scatter, {0, p}, part.lookahead.cursor);
          }
        },
        [&](Part& part) {
          sums_.absorb(part.input.sums());
          scatter_.absorb(part.scatter);
        });
  }

  /// Threads read a few tiles together, then each takes some columns of the one scatter matrix.
  void split_columns() {
    const Index p = cols_;
    const Index fitting = (3 << 20) / (depth_ * p * Index(sizeof(T))) / 2 * 2;
    std::vector<Tile> inputs;
    while (Index(inputs.size()) < std::min(std::max<Index>(fitting, 2), ceil_div(rows_, depth_))) {
      inputs.emplace_back(depth_, p, sums_.cols());
    }
    for (const Range round : Tiling{{0, rows_}, Index(inputs.size()) * depth_}) {
      const Tiling tiles{round, depth_};
      const Team::Stage stage(team_, double(round.begin) / double(rows_));
      team_.for_each(Chunks(tiles.count(), double(16 * kDepth * p)), [&](Index begin, Index end) {
        for (Index t = begin; t < end; ++t) inputs[t].read(reader_, tiles[t], {0, p}, weights_);
      });
      team_.for_each(Chunks(p, double(tiles.count() * kDepth * p / 2), kTileCols<T>),
                     [&](Index begin, Index end) {
                       Lookahead::Cursor nothing;
                       for (Index t = 0; t < tiles.count(); ++t) {
                         inputs[t].add_scatter_to(scatter_, {begin, end}, nothing);
                       }
                     });
    }
    if constexpr (kRounds) result_.noise = Array::Zero(p);
    for (Tile& input : inputs) {
      sums_.absorb(input.sums());
      if constexpr (kRounds) input.bound_noise(result_.noise);
    }
  }

  const TileReader<T>& reader_;
  const Index rows_, cols_, side_, depth_;
  const double* weights_;
  Team& team_;
  ColumnSums& totals_;
  PanelSums<T> sums_, scatter_;
  Scatter result_;
};

/// The sums alone, of wide data: threads take slabs of columns.
template <class T>
void split_slabs(const TileReader<T>& reader, Index rows, const double* weights, ColumnSums& sums,
                 Team& team) {
  // A tile fits the L1 cache, and is as deep as still leaves long runs of memory.
  const Index cells = (32 << 10) / Index(sizeof(T));
  const Index depth = std::min<Index>(rows, reader.is_turned() ? 128 : rows <= 32 ? 32 : 8);
  const Index width = std::min<Index>(cells / round_up(depth, 8) / 16 * 16, 1024);
  team.for_each(
      Chunks(sums.table.rows(), double(16 * rows + 64), width),
      [&] { return SummingTile<T>(depth, width, width); },
      [&](SummingTile<T>& input, Index begin, Index end) {
        for (const Range cols : Tiling{{begin, end}, width}) {
          for (const Range some : Tiling{{0, rows}, depth}) input.read(reader, some, cols, weights);
          for (int i = 0; i < 3; ++i)
            input.sums().copy_row(i, cols.size(), &sums.table(cols.begin, i));
          input.sums().set_zero();
        }
      });
}

}  // namespace

template <class T>
Scatter accumulate(const TileReader<T>& reader, Index rows, Index cols, const double* weights,
                   Products products, ColumnSums& sums, Team& team) {
  if (products == Products::none && rows > 0 && cols > std::max<Index>(rows, 1024)) {
    split_slabs(reader, rows, weights, sums, team);
    return {};
  }
  const Job<T> job{reader, rows, cols, weights, products, team};
  if constexpr (std::is_same_v<T, float>) {
    if (products == Products::coarse) return ScatterPass<PairedTile<false>>(job, sums).run();
    if (products == Products::of_bytes && kPairsAreFast && cols >= kNarrowestForPairs) {
      return ScatterPass<PairedTile<true>>(job, sums).run();
    }
  }
  const bool as_columns = reader.is_turned()
                              ? products == Products::none || cols <= kWidestForColumns
                              : cols <= kWidestToGather;
  if (as_columns && rows >= 16 * kLanes<T>) return ScatterPass<ColumnTile<T>>(job, sums).run();
  return ScatterPass<SummingTile<T>>(job, sums).run();
}

template Scatter accumulate(const TileReader<float>&, Index, Index, const double*, Products,
                            ColumnSums&, Team&);
template Scatter accumulate(const TileReader<double>&, Index, Index, const double*, Products,
                            ColumnSums&, Team&);

}  // namespace pcakit
