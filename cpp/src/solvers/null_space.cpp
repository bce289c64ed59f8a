#include "solvers/null_space.hpp"

#include "algebra/eigenpairs.hpp"
#include "algebra/products.hpp"
#include "algebra/qr.hpp"

namespace pcakit {
namespace {

/// A constraint is met if it is off by no more than this share of its terms.
constexpr double kSolved = 1e-12;
/// A row keeps a dependence if it does so to this share of its terms, as float32 rows do.
constexpr double kKeptWithin = 1e-6;

/// A solution is refined until it has covered the range of the columns' units, 12 digits a step.
int refinements_for(const Dense& w) {
  const Array sizes = w.reshaped().array().abs();
  const double range = std::max(sizes.maxCoeff(), 1 / (sizes > 0).select(sizes, 1.0).minCoeff());
  return 1 + int(std::log10(std::min(range, 1e300)) / 12);
}

/// The shortest [a; b] with a + W·b = c, from a QR factorisation of [I; Wᵀ].
Dense shortest_by_constraints(const Dense& w, const Dense& c, Team& team) {
  Dense m(w.rows() + w.cols(), w.rows());
  m << Dense::Identity(w.rows(), w.rows()), w.transpose();
  const PivotedQr qr(m, m.cols(), team);
  Dense x = qr.shortest(c);
  // Q leaves the same error in every coefficient, which a column of large units magnifies.
  for (int steps = 2 + refinements_for(w); steps > 0; --steps) {
    const Dense left = c - inner_product(m, x, team);
    const Dense terms = c.cwiseAbs() + inner_product(m.cwiseAbs(), x.cwiseAbs(), team);
    if ((left.array().abs() <= kSolved * terms.array()).all()) break;
    x += qr.shortest(left);
  }
  return x;
}

/// The same, by projecting the null space [−W; I] out of [c; 0].
Dense shortest_by_projection(const Dense& w, const Dense& c, Team& team) {
  Dense null(w.rows() + w.cols(), w.cols()), x = Dense::Zero(null.rows(), c.cols());
  null << -w, Dense::Identity(w.cols(), w.cols());
  const Array units = null.cwiseAbs().colwise().maxCoeff().cwiseInverse();
  null *= units.matrix().asDiagonal();
  const PivotedQr qr(null, null.cols(), team);
  x.topRows(c.rows()) = c;
  for (int steps = 1 + refinements_for(w); steps > 0; --steps)
    x -= product(null, qr.least_squares(x), team);
  return x;
}

}  // namespace

Relations Relations::select(const std::vector<Index>& kept) const {
  Relations part;
  Array sizes = Array::Zero(coefficients.rows());
  for (const Index d : kept) {
    part.others.push_back(others[d]);
    sizes += coefficients.col(d).array().abs();
  }
  std::vector<Index> rows;
  for (Index i = 0; i < sizes.size(); ++i) {
    if (sizes[i] != 0) rows.push_back(i), part.basis.push_back(basis[i]);
  }
  part.coefficients = coefficients(rows, kept);
  return part;
}

Dense Relations::shortest(Dense basic, Team& team) const {
  if (basis.empty()) return basic;
  const auto all = Eigen::seqN(0, basic.cols());
  const auto solve =
      basis.size() <= others.size() ? shortest_by_constraints : shortest_by_projection;
  const Dense x = solve(coefficients, basic(basis, all), team);
  basic(basis, all) = x.topRows(Index(basis.size()));
  basic(others, all) = x.bottomRows(Index(others.size()));
  return basic;
}

void describe_null_space(const Dense& null, const Array& errors, const Moments::Totals& totals,
                         bool centred, Design& design) {
  const Index p = design.norms.size();
  const Array norms = design.norms, mean = totals.mean.high.head(p);
  const Array per_row = reciprocal(norms / std::sqrt(totals.weight));
  const Array slack = (norms > 0).select(10 * errors + kKeptWithin, 0.0);

  // A dependence among the centred columns holds without the constant if it also fits their means.
  Dense mixed = Dense::Zero(p, null.cols() > 0 ? kNullDirections : 0);
  Random random(0);
  for (Index d = 0; d < null.cols(); ++d) {
    const Array z = null.col(d), terms = z * mean * per_row;
    design.ties_intercept |=
        std::abs(terms.sum()) > kKeptWithin * (z.matrix().norm() + terms.abs().sum());
    const double size = (z * slack).matrix().norm() * std::sqrt(double(mixed.cols() * null.cols()));
    if (size > 0) mixed += (z * per_row / size).matrix() * random.matrix(1, mixed.cols());
  }

  constexpr double kLeastLevel = 1e-100;  // so that a column of zeros must stay one
  for (Index j = 0; j < p; ++j) {
    if (norms[j] > 0) continue;
    design.dependent.push_back(j);
    design.ties_intercept |= centred && mean[j] != 0;
    if (mixed.cols() == 0) mixed = Dense(Dense::Zero(p, kNullDirections));
    mixed.row(j) = random.matrix(1, mixed.cols()) / (kKeptWithin * std::abs(mean[j]) + kLeastLevel);
  }
  std::sort(design.dependent.begin(), design.dependent.end());
  design.null_directions = mixed.array().isFinite().select(mixed, 0.0);
}

}  // namespace pcakit
