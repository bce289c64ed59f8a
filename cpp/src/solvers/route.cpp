#include "solvers/route.hpp"

#include "algebra/eigh.hpp"
#include "data/lines.hpp"
#include "kernels/pairs.hpp"
#include "passes/survey.hpp"
#include "runtime/machine.hpp"
#include "solvers/lanczos.hpp"
#include "solvers/sketch.hpp"

namespace pcakit {
namespace {

double cells(const Sample& sample) {
  const auto& sparse = sample.view().sparse();
  return sparse ? double(sparse->stored) : double(sample.rows()) * double(sample.cols());
}

double matrix_bytes(Index side) { return 40 * square(double(side)); }

bool reads_in_place(const Sample& sample, Precision precision) {
  return !sample.weights() && !sample.view().sparse() && visit_precision(precision, [&](auto t) {
    return Lines<decltype(t)>::of(sample.view()).has_value();
  });
}

double lane_share(Precision precision) { return precision == Precision::single ? 0.5 : 1; }

// A narrow block takes more steps, but fewer products in all. A wider one pays only where each step
// also has to convert the data.
constexpr Index kNarrowBlock = 4, kWideBlock = 8;

}  // namespace

Routes::Routes(const Sample& sample, Index expected, Solver solver, const Promise& promise)
    : sample_(sample), expected_(expected), solver_(solver), promise_(promise) {}

Precision Routes::precision() const {
  // Small jobs gain less from floats than they would lose whenever the guard objects.
  const bool large = cells(sample_) * double(side() + 32) > 1e6;
  // It nearly always does to the last eigenvalues of a large scatter matrix, and often to the
  // middle ones, when the matrix is then solved twice.
  const bool to_the_end = !is_wide() && side() > 200 && 4 * expected_ > 3 * side();
  const double saving = cells(sample_) * double(side()) / 4;
  const bool risky =
      to_the_end || (4 * expected_ > side() && 2 * saving < eigh_cost(side(), expected_));
  // The roots of the weights must lie well inside the range of floats.
  const double mean_weight = sample_.weight() / double(std::max<Index>(sample_.count(), 1));
  const bool allowed = solver_ != Solver::full && solver_ != Solver::power && mean_weight > 1e-20;
  return promise_.float32 && large && allowed && !risky ? Precision::single : Precision::full;
}

bool Routes::matrix_fits() const { return fits_in_memory(matrix_bytes(side())); }

void Routes::require_matrix() const {
  require_memory(matrix_bytes(side()), "decomposing this matrix in full",
                 "ask for fewer components, and leave the solver on auto");
}

void Routes::require_basis(Index count) const {
  const SymmetricOperator c = data_operator(count, precision());
  require_memory(16 * double(c.size) * double(std::min(c.size, lanczos_basis(count, c.block))),
                 "the basis for this many components", "ask for fewer");
}

bool Routes::keeps_matrix() const {
  return !is_wide() && side() <= kWidestKeptScatter && solver_ != Solver::lanczos;
}

double Routes::forming_cost(Index count) const {
  const double n = double(side()), lines = double(std::max(sample_.rows(), sample_.cols()));
  const bool bytes = exact_precision(sample_) == Precision::single && !is_wide();
  const bool paired = starts_coarse(count) || (bytes && kPairsAreFast);
  const double share = paired ? 0.3 : bytes ? 0.5 : lane_share(precision());
  // Pairs of sparse entries land all over the matrix, which costs more once it outgrows the caches.
  const double pair_cost = std::clamp(n / 12, 16.0, 100.0);
  const double forming = sample_.view().sparse()
                             ? pair_cost * square(cells(sample_)) / lines / 2 + 64 * cells(sample_)
                             : cells(sample_) * (n / 2 + 12) * share;
  return forming + 300 * n * n;
}

double Routes::matrix_route_cost(Index count) const {
  return forming_cost(count) +
         std::min(eigh_cost(side(), count), lanczos_cost(matrix_operator(), count, promise_));
}

double Routes::sketch_route_cost(Index count) const {
  if (solver_ != Solver::automatic || promise_.float32 || promise_.requested > 0 ||
      sample_.view().sparse() || keeps_matrix() ||
      (exact_precision(sample_) == Precision::single && !is_wide())) {
    return kInfinity;
  }
  // The two solves are priced as dense ones, which leaves a margin for the sketch being dropped.
  const double n = double(side()), first_pass = is_wide() ? 0 : 16;
  const double per_cell = n / 4 + 2 * double(count + kSpareVectors) + 36 + first_pass;
  return cells(sample_) * per_cell + 300 * n * n + 2 * eigh_cost(side(), count);
}

bool Routes::starts_coarse(Index count) const {
  // The noise averages out over the rows, and this many suffice even for a flat spectrum. Past a
  // quarter of them, components are likely too small for it.
  const bool likely_enough = sample_.count() >= 40 * side() && 4 * count <= side();
  return kPairsAreFast && solver_ == Solver::automatic && promise_.float32 &&
         promise_.requested == 0 && !sample_.view().sparse() && !is_wide() && !keeps_matrix() &&
         likely_enough;
}

bool Routes::starts_with_sketch(Index count) const {
  return sketch_route_cost(count) < matrix_route_cost(count);
}

bool Routes::starts_with_matrix(Index count) const {
  if (solver_ == Solver::covariance_eigh || solver_ == Solver::full) return true;
  if (solver_ == Solver::lanczos) return false;
  if (keeps_matrix()) return true;
  // The matrix route's cost is certain, while a flat spectrum slows Lanczos down.
  constexpr double margin = 1.3;
  const double iterating = lanczos_cost(data_operator(count, precision()), count, promise_);
  return std::min(matrix_route_cost(count), sketch_route_cost(count)) < margin * iterating &&
         matrix_fits();
}

bool Routes::iterates_on_matrix(const Dense& matrix, Index count) const {
  if (solver_ != Solver::automatic) return false;
  const double margin = eigh_cost(side(), count) / lanczos_cost(matrix_operator(), count, promise_);
  if (margin < 1.3) return false;
  // (Σλ)² / Σλ² counts the eigenvalues that matter. If many do, Lanczos takes many more steps.
  const bool flat = 4 * square(matrix.trace()) > double(side()) * matrix.squaredNorm();
  return !flat || margin > 4;
}

double Routes::data_budget(Index count) const {
  const double usual = lanczos_cost(data_operator(count, precision()), count, promise_);
  if (!matrix_fits()) return 1000 * usual;
  // What slows Lanczos on the data would slow it on the matrix, where each step saves this share.
  const double saving = 1 - lanczos_cost(matrix_operator(), count, promise_) / usual;
  const double forming = forming_cost(count);
  const double break_even =
      std::min(forming + eigh_cost(side(), count), saving > 0 ? forming / saving : kInfinity);
  return std::max(break_even, solver_ == Solver::lanczos ? 20 * usual : 0);
}

double Routes::matrix_budget(Index count) const {
  const double usual = lanczos_cost(matrix_operator(), count, promise_);
  return std::max(eigh_cost(side(), count), solver_ == Solver::power ? 20 * usual : 0);
}

bool Routes::iterates_transposed(Index count) const {
  if (!sample_.view().sparse()) {
    // Whole lines of memory read faster, which is worth somewhat longer vectors.
    const bool squarish = std::max(sample_.rows(), sample_.cols()) <= 3 * side();
    return squarish ? !sample_.view().is_row_major() : is_wide();
  }
  // Follow the layout, unless the basis on its long side would be larger than a reordered copy.
  const double excess = double(std::abs(sample_.rows() - sample_.cols()));
  const bool cheaper_to_copy =
      excess * double(lanczos_basis(count, kWideBlock)) > 2 * cells(sample_);
  return cheaper_to_copy ? is_wide() : !sample_.sparse_by_rows();
}

SymmetricOperator Routes::data_operator(Index count, Precision precision) const {
  const DataView& x = sample_.view();
  const bool single = precision == Precision::single, transposed = iterates_transposed(count);
  const Index size = transposed ? x.rows() : x.cols();
  const bool in_place = reads_in_place(sample_, precision);
  Index block = in_place ? kNarrowBlock : kWideBlock;
  const bool in_whole_lines = in_place && x.is_row_major() != transposed;
  double cost =
      cells(sample_) * double(2 * block + (in_whole_lines ? 6 : 12)) * lane_share(precision);
  if (x.sparse()) {  // each entry fetches a row of the block, which is best a whole cache line
    if (single && count > 4 * block) block *= 2;
    cost = (single && block == kWideBlock ? 48 : 64) * cells(sample_) +
           400 * double(x.rows() + x.cols());
  }
  return {size, {}, block, cost, single ? 2.5e-8 : 4 * kEpsilon, !single};
}

SymmetricOperator Routes::matrix_operator(const PackedSymmetric* matrix) const {
  // Out of cache, reading the matrix takes as long as multiplying a wide block.
  const Index block = side() > 1500 ? kWideBlock : kNarrowBlock;
  const auto apply = [matrix](const DenseRef& v) { return matrix->times(v); };
  return {side(), apply, block, double(block + 6) * square(double(side())), 4 * kEpsilon, false};
}

}  // namespace pcakit
