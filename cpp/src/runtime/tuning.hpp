// The constants that decide speed. They choose among routes and order the sums, so they can move a
// result's last bits, but never a rank, an error or the accuracy promise.
//
// They were measured on Zen 3 and Zen 5. A cost counts multiply-adds of the dense kernel, of which
// a core does some 25,000 a microsecond, or twice as many with AVX-512.
#pragma once

#include <algorithm>

#include "pcakit/types.hpp"

namespace pcakit {

// Threads.

/// A job is cut into about kChunksWanted chunks, of a cost between these two.
constexpr double kSmallestChunk = 5e5, kLargestChunk = 1e8, kChunksWanted = 20;
/// The cost that repays starting one more thread.
#ifdef __AVX512F__
constexpr double kWorthAThread = 6e6;
#else
constexpr double kWorthAThread = 3e6;
#endif
/// A thread spins this long between jobs, since waking it takes longer than many of them.
constexpr int kMicrosecondsAwake = 500;
/// The cost of a reduction that repays a spare state for each thread, and the bytes for all states.
constexpr double kWorthASpareState = 1e8, kMemoryForStates = 256e6;

// Caches and tiles.

/// What one thread may count on, and what all of them fill with the tiles that they share.
constexpr Index kL1Bytes = 32 << 10, kL2Bytes = 256 << 10, kSharedTileBytes = 3 << 20;
/// The bytes to fetch ahead in loops that read more streams than the CPU follows by itself.
constexpr Index kFetchDistance = 1024;
inline bool likely_out_of_cache(Index rows, Index cols) { return rows >= kL2Bytes / cols; }
/// Up to this width each thread keeps a scatter matrix of its own, in its L2 cache.
constexpr Index kWidestPrivateScatter = 256;
/// Under this width, converting bytes to 16-bit pairs takes longer than it saves.
constexpr Index kNarrowestForPairs = 32;
/// Up to this width, transposing a tile costs more than adding up the lanes of dot products.
constexpr Index kWidestForColumns = 64;
/// Past this width, the column sums of wide data are taken a slab of columns at a time.
constexpr Index kWidestSlab = 1024;
/// Under this many rows, a product with a wide matrix is split along its sums.
constexpr Index kManyRows = 512;
/// The bytes of each row of a product that are formed together, for sums of p terms.
inline Index bytes_of_result_row(Index p) { return p <= 64 ? 4096 : p <= 256 ? 2048 : 8192; }

/// A tile of data that is read where it lies: its bytes, or those of each column's run.
struct TileBytes {
  Index tile, run;
};
constexpr TileBytes kTileReadOnce{384 << 10, 24 << 10}, kTileReadOften{96 << 10, 6 << 10};
inline TileBytes tile_read_twice(Index p) {
  return {64 << 10, (std::clamp<Index>((4 << 20) / p, 512, 8192) + 511) / 512 * 512};
}
/// The widest V for which reading the data in place beats packing it. Each result costs more that
/// way, which only lines of many vectors and sums of many terms repay.
inline Index most_columns_in_place(Index vectors, Index terms) {
  return std::min<Index>({24, 3 + vectors / 2, 4 + terms / 5});
}

// Costs of passes.

/// Reading and centring one dense cell, and one term of a sum in double-double arithmetic.
constexpr Index kReadCost = 16, kDoubleDoubleCost = 48;
/// One stored sparse entry.
constexpr double kEntryCost = 24;
/// One multiply-add in the row of a matrix that such an entry selects.
constexpr double kGatherCost = 4;
/// A chunk of sparse lines has this many, or else kMergeCost of work for each sum that it merges.
constexpr Index kShortSparseChunk = 512;
constexpr double kMergeCost = 128;
/// Residuals of sparse data are formed densely if that costs under this much, plus so many passes.
constexpr double kAffordableDenseWork = 1e10, kAffordablePasses = 10;
/// From this many columns, a factor's products come quicker from its codes than from tiles of its
/// indicators.
constexpr Index kFewestLevelsForCodes = 8;
/// Up to this many cells least squares is always refined, since that takes microseconds. With many
/// targets it is refined only up to the second, which takes milliseconds.
constexpr double kAlwaysRefinedCells = 4096, kMostRefinedCells = 1e7;
/// From this many targets on p columns, leaving out their products with each other saves a fifth
/// of a fit, as of 50,000 × 100. Sparse data pays for each of those products as for a pair of
/// entries.
inline Index fewest_separate_targets(Index p, bool sparse) { return sparse ? 8 : p + 24; }
/// The root of p columns is compressed at this height, when that costs little beside reading it.
/// Past 64 MB it is compressed sooner, which saves 70 MB of a stream of 2,000 columns.
/// Columns that are only `targets` make it wider, but its compressed form no taller.
inline Index most_root_rows(Index p, Index targets) {
  const Index side = p - targets + (targets > 0), width = std::max<Index>(p, 1);
  return std::max(std::clamp((8 << 20) / width, 2 * side, 4 * side), 32768 / width);
}

// Costs of routes.

/// Finding k eigenvectors of size n costs n²·(kReductionCost·n + kVectorCost·k + kTridiagonalCost).
constexpr double kReductionCost = 1.6, kVectorCost = 2.2, kTridiagonalCost = 700;
/// From this size on, a LAPACK that the caller supplies takes over.
constexpr Index kSmallestForLapack = 3000;
/// Packing one entry for a product, transposing it as well, and reading it where it lies.
constexpr double kPackCost = 12, kTurningCost = 40, kStreamCost = 6;
/// Allocating, mirroring and scaling one entry of the scatter matrix.
constexpr double kMatrixEntryCost = 300;
/// A product of floats, and one of 16-bit integers, beside one of doubles.
constexpr double kFloatShare = 0.5, kInt16Share = 0.3;
/// The scatter of a sparse line of `size` entries, pair by pair. Each lands anywhere in a matrix of
/// this side, and so may miss the caches.
inline double cost_by_pairs(double side, double size) {
  return size * (std::clamp(side / 12, 16.0, 100.0) * size / 2 + 64);
}
/// The lines that are multiplied by strips together, the bytes of entries that are sorted in one
/// round, and the cost of sorting one.
constexpr Index kStripRows = 1024;
constexpr double kSortedEntryBytes = 16e6, kSortCost = 150;
/// The same line by strips: its entries, and its share of adding a block's sums to the matrix.
inline double cost_by_strips(double side, double size, bool floats) {
  const double products = 0.8 * size * side + 16 * side * std::min(side / kStripRows, size);
  return products * (floats ? kFloatShare : 1) + kSortCost * size;
}
/// One sparse entry in a step of Lanczos, and one line.
constexpr double kSparseStepCost = 64, kSparseLineCost = 400;
/// Up to this many pairs, sparse floats take a block of half a cache line, at this cost an entry.
constexpr Index kMostForHalfLine = 32;
constexpr double kHalfLineStepCost = 48;
/// Dense data up to this many times as long as its short side is read along its layout.
constexpr Index kSquarish = 3;
/// The components to find first, when a share of the variance is asked for.
constexpr Index kFirstGuess = 16;
/// Under these costs, floats gain less than they lose whenever the guard objects to them.
constexpr double kWorthFloats = 1e6, kWorthFloatMoments = 1e8;
/// Past this side, the guard often objects to floats for the last quarter of the spectrum.
constexpr Index kWidestWhollyInFloats = 200;
/// Above this cost of forming the matrix, a sample of the rows chooses its precision, if the sample
/// is no more than this share of them.
constexpr double kWorthAPreview = 1e9, kPreviewShare = 1.0 / 16;
/// With this many rows for each column, the noise of 16 bits averages out even in a flat spectrum.
constexpr Index kRowsForInt16 = 40;

/// Whether k PLS components of n × p are found sooner from the Gram matrix than by two passes each.
/// That saves nearly half of the time for 40 of 100 × 50,000, or of 400 × 20,000. Near as many
/// components as rows, it seldom has the digits.
inline bool suits_pls_gram(Index n, Index p, Index k) {
  return n <= std::min(16 * (k - 8), p / 2) && 2 * k <= n;
}

/// A narrow block takes more Lanczos steps, but fewer products in all. A wide one pays where each
/// step also converts the data, or reads a matrix of over kWidestCachedMatrix from memory.
constexpr Index kNarrowBlock = 4, kWideBlock = 8, kWidestCachedMatrix = 1500;
/// Reading one entry of data in parts again, and a block that is wide enough to repay it.
constexpr double kRereadCost = 100;
inline Index block_for_parts(Index count) { return (2 * count + 39) / 16 * 16; }
/// The many small products of one step.
constexpr double kLanczosStepCost = 2e5;
/// The steps that a decaying spectrum takes, for so many blocks of pairs.
inline double lanczos_steps(double blocks, bool to_float_accuracy) {
  return to_float_accuracy ? 5 + 2.5 * blocks : 8 + 3.2 * blocks;
}
/// The most vectors that Lanczos holds before it restarts.
inline Index lanczos_basis(Index count, Index block) {
  return (3 * count + 15 * block - 1) / block * block;
}
/// Lanczos must be forecast to win by this factor, since a flat spectrum slows it down. Where the
/// matrix shows that over kFlatShare of its eigenvalues matter, it must win by the second.
constexpr double kLanczosMargin = 1.3, kFlatMargin = 4, kFlatShare = 0.25;
/// Sparse data has the noise of its counts, which flattens the spectrum, so there it needs more.
constexpr double kSparseMargin = 3;
/// Lanczos may take this many times its forecast if it was asked for, or if nothing else fits.
constexpr double kPatienceOnRequest = 20, kPatienceAsLastResort = 1000;

}  // namespace pcakit
