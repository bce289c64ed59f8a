#include "passes/dense_scatter.hpp"

#include "kernels/product.hpp"

namespace pcakit {
namespace {

/// Up to this width each thread keeps a scatter matrix of its own, in its L2 cache.
constexpr Index kWidestPrivateScatter = 256;

/// A tile, and the running sums of the columns that have gone through it, if they are wanted.
template <class T>
struct SummingTile {
  SummingTile(Index rows, Index cols, Index summed) : tile(rows, cols), sums(3, summed) {}

  void read(const TileReader<T>& reader, Range rows, Range cols, const double* weights) {
    reader.read(rows, cols, tile);
    if (sums.cols() == 0) return;
    if (!weights) return add_sums([](Index) { return T(1); });
    T roots[kDepth] = {};
    for (Index i = 0; i < rows.size(); ++i) roots[i] = T(std::sqrt(weights[rows.begin + i]));
    add_sums([&](Index row) { return roots[row]; });
  }

  // Floats go in short runs, so that these sums can measure the rounding of the kernel's.
  template <class Root>
  void add_sums(const Root& root) {
    constexpr Index W = kLanes<T>, kRun = std::is_same_v<T, float> ? 64 : kDepth;
    const Index rows = round_up(tile.rows(), 4);  // padded with zeros
    for (Index col = 0; col < tile.cols(); col += W) {
      const T* panel = tile.at(0, col);
      for (Index top = 0; top < rows; top += kRun) {
        Vec<T> chains[3][4] = {};
        auto& [sum, squares, spread] = chains;
        for (Index row = top; row < std::min(rows, top + kRun); row += 4) {
#pragma GCC unroll 4
          for (int i = 0; i < 4; ++i) {
            const auto x = load<Vec<T>>(panel + (row + i) * W);
            sum[i] += root(row + i) * x, squares[i] += x * x, spread[i] += magnitude(x);
          }
        }
#pragma GCC unroll 3
        for (int i = 0; i < 3; ++i) {
          alignas(kCacheLine) T run[W];
          store(run, (chains[i][0] + chains[i][1]) + (chains[i][2] + chains[i][3]));
          add_lanes(sums.at(i, col), run);
        }
      }
    }
  }

  Panels<T> tile;
  PanelSums<T> sums;
};

/// Threads take chunks of rows, each into sums of its own.
template <class T>
void split_rows(const TileReader<T>& reader, Index rows, const double* weights, PanelSums<T>& sums,
                PanelSums<T>& scatter, Team& team) {
  struct Part {
    SummingTile<T> input;
    PanelSums<T> scatter;
    Lookahead lookahead;
  };
  const Index p = std::max(sums.cols(), scatter.cols());
  const bool products = scatter.cols() > 0;
  // A tile that stays in the L1 cache is best. Failing that, a deep one repays the kernel's set-up.
  const Index in_l1 = (16 << 10) / (p * Index(sizeof(T))) / 16 * 16;
  const Index least = !products && !reader.is_turned() ? 16 : in_l1 < 128 ? kDepth : 128;
  const Index depth = std::min(rows, std::clamp(in_l1, least, kDepth));
  const Index fetches = (kernel_fetches<T>(p, p, depth) + 1) / 2;
  team.reduce(
      Chunks(rows, double(p * (scatter.cols() / 2 + 16)), depth),
      [&] { return Part{{depth, p, sums.cols()}, {scatter.rows(), scatter.cols()}, {}}; },
      [&](Part& part, Index begin, Index end) {
        for (Index top = begin; top < end; top += depth) {
          part.input.read(reader, {top, std::min(end, top + depth)}, {0, p}, weights);
          if (!products) continue;
          reader.queue({top + depth, std::min(end, top + 2 * depth)}, {0, p}, part.lookahead);
          part.lookahead.start(fetches);
          add_scatter(part.input.tile, {0, p}, part.scatter, part.lookahead.cursor);
        }
      },
      [&](Part& part) {
        sums.absorb(part.input.sums);
        scatter.absorb(part.scatter);
      });
}

/// The sums alone, of wide data: threads take slabs of columns.
template <class T>
void split_slabs(const TileReader<T>& reader, Index rows, const double* weights, ColumnSums& sums,
                 Team& team) {
  const Index width = reader.is_turned() ? 64 : 1024, depth = std::min(rows, 8192 / width);
  team.for_each(
      Chunks(sums.table.rows(), double(16 * rows), width),
      [&] { return SummingTile<T>(depth, width, width); },
      [&](SummingTile<T>& input, Index begin, Index end) {
        for (Index left = begin; left < end; left += width) {
          const Range cols{left, std::min(end, left + width)};
          for (Index top = 0; top < rows; top += depth) {
            input.read(reader, {top, std::min(rows, top + depth)}, cols, weights);
          }
          for (Index j = 0; j < cols.size(); ++j) {
            for (int i = 0; i < 3; ++i)
              sums.table(left + j, i) += std::exchange(*input.sums.at(i, j), 0);
          }
        }
      });
}

/// Threads read a few tiles together, then each takes some columns of the one scatter matrix.
template <class T>
void split_columns(const TileReader<T>& reader, Index rows, const double* weights,
                   PanelSums<T>& sums, PanelSums<T>& scatter, Team& team) {
  const Index p = scatter.cols();
  const Index fitting = (3 << 20) / (kDepth * p * Index(sizeof(T))) / 2 * 2;
  std::vector<SummingTile<T>> inputs;
  while (Index(inputs.size()) < std::min(std::max<Index>(fitting, 2), ceil_div(rows, kDepth))) {
    inputs.emplace_back(std::min(rows, kDepth), p, sums.cols());
  }
  for (Index top = 0; top < rows; top += Index(inputs.size()) * kDepth) {
    const Index tiles = std::min(Index(inputs.size()), ceil_div(rows - top, kDepth));
    const Team::Stage stage(team, double(top) / double(rows));
    team.for_each(Chunks(tiles, double(16 * kDepth * p)), [&](Index begin, Index end) {
      for (Index t = begin; t < end; ++t) {
        const Index first = top + t * kDepth;
        inputs[t].read(reader, {first, std::min(rows, first + kDepth)}, {0, p}, weights);
      }
    });
    team.for_each(Chunks(p, double(tiles * kDepth * p / 2), kTileCols<T>),
                  [&](Index begin, Index end) {
                    Lookahead::Cursor nothing;
                    for (Index t = 0; t < tiles; ++t) {
                      add_scatter(inputs[t].tile, {begin, end}, scatter, nothing);
                    }
                  });
  }
  for (SummingTile<T>& input : inputs) sums.absorb(input.sums);
}

}  // namespace

template <class T>
Dense accumulate(const TileReader<T>& reader, Index rows, Index cols, const double* weights,
                 bool products, ColumnSums& sums, Team& team) {
  if (!products && rows > 0 && cols > std::max<Index>(rows, 1024)) {
    split_slabs(reader, rows, weights, sums, team);
    return {};
  }
  const Index side = products ? cols : 0;
  PanelSums<T> column_sums(3, sums.table.rows()), scatter(side, side);
  if (rows > 0) {
    const auto pass = side > kWidestPrivateScatter ? split_columns<T> : split_rows<T>;
    pass(reader, rows, weights, column_sums, scatter, team);
  }
  sums.table += column_sums.to_dense().transpose().array();
  Dense matrix = scatter.to_dense();
  mirror_lower_triangle(matrix);
  return matrix;
}

template Dense accumulate(const TileReader<float>&, Index, Index, const double*, bool, ColumnSums&,
                          Team&);
template Dense accumulate(const TileReader<double>&, Index, Index, const double*, bool, ColumnSums&,
                          Team&);

}  // namespace pcakit
