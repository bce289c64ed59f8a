#include "passes/dense_scatter.hpp"

#include "passes/paired_tile.hpp"

namespace pcakit {
namespace {

/// Up to this width each thread keeps a scatter matrix of its own, in its L2 cache.
constexpr Index kWidestPrivateScatter = 256;
/// Under this width, converting floats to pairs takes longer than it saves.
constexpr Index kNarrowestForPairs = 32;

/// One pass over B in tiles of this kind.
template <class Tile, class T = typename Tile::Number>
class ScatterPass {
 public:
  ScatterPass(const TileReader<T>& reader, Index rows, const double* weights, Index summed,
              Index side, Team& team)
      : reader_(reader),
        rows_(rows),
        weights_(weights),
        team_(team),
        sums_(3, summed),
        scatter_(side, side) {}

  Scatter run(ColumnSums& sums) {
    if (rows_ > 0)
      scatter_.cols() > kWidestPrivateScatter || kRounds ? split_columns() : split_rows();
    sums.table += sums_.to_dense().transpose().array();
    result_.matrix = scatter_.to_dense();
    mirror_lower_triangle(result_.matrix);
    return std::move(result_);
  }

 private:
  static constexpr Index kMostRows = Tile::kMostRows;
  static constexpr bool kRounds = std::is_same_v<Tile, PairedTile<false>>;

  /// Threads take chunks of rows, each into sums of its own.
  void split_rows() {
    struct Part {
      Tile input;
      PanelSums<T> scatter;
      Lookahead lookahead;
    };
    const Index side = scatter_.cols(), p = std::max(sums_.cols(), side);
    // A tile that stays in the L1 cache is best. Failing that, a deep one repays the kernel's
    // set-up.
    const Index in_l1 = (16 << 10) / (p * Index(sizeof(T))) / 16 * 16;
    const Index least = side == 0 && !reader_.is_turned() ? 16 : in_l1 < 128 ? kDepth : 128;
    const Index steps = std::clamp(in_l1, least, kDepth);
    const Index depth = std::min(rows_, steps * Tile::kRowsPerStep);
    const Index fetches = (kernel_fetches<T>(p, p, steps) + 1) / 2;
    team_.reduce(
        Chunks(rows_, double(p * (side / 2 + 16)), depth),
        [&] { return Part{{depth, p, sums_.cols()}, {side, side}, {}}; },
        [&](Part& part, Index begin, Index end) {
          const Tiling tiles{{begin, end}, depth};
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
    const Index p = scatter_.cols();
    const Index fitting =
        (3 << 20) / (kMostRows / Tile::kRowsPerStep * p * Index(sizeof(T))) / 2 * 2;
    std::vector<Tile> inputs;
    while (Index(inputs.size()) <
           std::min(std::max<Index>(fitting, 2), ceil_div(rows_, kMostRows))) {
      inputs.emplace_back(std::min(rows_, kMostRows), p, sums_.cols());
    }
    for (const Range round : Tiling{{0, rows_}, Index(inputs.size()) * kMostRows}) {
      const Tiling tiles{round, kMostRows};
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
  const Index rows_;
  const double* weights_;
  Team& team_;
  PanelSums<T> sums_, scatter_;
  Scatter result_;
};

/// The sums alone, of wide data: threads take slabs of columns.
template <class T>
void split_slabs(const TileReader<T>& reader, Index rows, const double* weights, ColumnSums& sums,
                 Team& team) {
  const Index width = reader.is_turned() ? 64 : 1024, depth = std::min(rows, 8192 / width);
  team.for_each(
      Chunks(sums.table.rows(), double(16 * rows), width),
      [&] { return SummingTile<T>(depth, width, width); },
      [&](SummingTile<T>& input, Index begin, Index end) {
        for (const Range cols : Tiling{{begin, end}, width}) {
          for (const Range some : Tiling{{0, rows}, depth}) input.read(reader, some, cols, weights);
          for (Index j = 0; j < cols.size(); ++j) {
            for (int i = 0; i < 3; ++i)
              sums.table(cols.begin + j, i) += std::exchange(*input.sums().at(i, j), 0);
          }
        }
      });
}

}  // namespace

template <class T>
Scatter accumulate(const TileReader<T>& reader, Index rows, Index cols, const double* weights,
                   Products products, ColumnSums& sums, Team& team) {
  const Index side = products == Products::none ? 0 : cols, summed = sums.table.rows();
  if (side == 0 && rows > 0 && cols > std::max<Index>(rows, 1024)) {
    split_slabs(reader, rows, weights, sums, team);
    return {};
  }
  if constexpr (std::is_same_v<T, float>) {
    if (products == Products::coarse) {
      return ScatterPass<PairedTile<false>>(reader, rows, weights, summed, side, team).run(sums);
    }
    if (products == Products::of_bytes && kPairsAreFast && side >= kNarrowestForPairs) {
      return ScatterPass<PairedTile<true>>(reader, rows, weights, summed, side, team).run(sums);
    }
  }
  return ScatterPass<SummingTile<T>>(reader, rows, weights, summed, side, team).run(sums);
}

template Scatter accumulate(const TileReader<float>&, Index, Index, const double*, Products,
                            ColumnSums&, Team&);
template Scatter accumulate(const TileReader<double>&, Index, Index, const double*, Products,
                            ColumnSums&, Team&);

}  // namespace pcakit
