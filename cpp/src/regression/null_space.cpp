#include "regression/null_space.hpp"

#include "linalg/eigenpairs.hpp"
#include "linalg/products.hpp"
#include "linalg/qr.hpp"

namespace pcakit {
namespace {

/// A constraint is met if it is off by no more than this share of its terms.
constexpr double kSolved = 1e-12;
/// A row must keep a dependence to the columns' errors, plus this share of their lengths.
constexpr double kKeptWithin = 1e-11;
/// The means keep one only to this share of their terms, however large those errors are.
constexpr double kMeansWithin = 1e-6;

/// A solution is refined until it has covered the range of the columns' units, 12 digits a step.
int refinements_for(const ColMatrix& w) {
  const Array sizes = w.reshaped().array().abs();
  const double range = std::max(sizes.maxCoeff(), 1 / (sizes > 0).select(sizes, 1.0).minCoeff());
  return 1 + int(std::log10(std::min(range, 1e300)) / 12);
}

/// The shortest [a; b] with a + W·b = c, from a QR factorisation of [I; Wᵀ].
ColMatrix shortest_by_constraints(const ColMatrix& w, const ColMatrix& c, Threads& threads) {
  ColMatrix m(w.rows() + w.cols(), w.rows());
  m << ColMatrix::Identity(w.rows(), w.rows()), w.transpose();
  const PivotedQr qr(m, m.cols(), threads);
  ColMatrix x = qr.shortest(c);
  // Q leaves the same error in every coefficient, which a column of large units magnifies.
  for (int steps = 2 + refinements_for(w); steps > 0; --steps) {
    const ColMatrix left = c - inner_product(m, x, threads);
    const ColMatrix terms = c.cwiseAbs() + inner_product(m.cwiseAbs(), x.cwiseAbs(), threads);
    if ((left.array().abs() <= kSolved * terms.array()).all()) break;
    x += qr.shortest(left);
  }
  return x;
}

/// The shortest [a; b] with a + W·b = c, by projecting the null space [−W; I] out of [c; 0].
ColMatrix shortest_by_projection(const ColMatrix& w, const ColMatrix& c, Threads& threads) {
  ColMatrix null(w.rows() + w.cols(), w.cols()), x = ColMatrix::Zero(null.rows(), c.cols());
  null << -w, ColMatrix::Identity(w.cols(), w.cols());
  const Array units = null.cwiseAbs().colwise().maxCoeff().cwiseInverse();
  null *= units.matrix().asDiagonal();
  const PivotedQr qr(null, null.cols(), threads);
  x.topRows(c.rows()) = c;
  for (int steps = 1 + refinements_for(w); steps > 0; --steps)
    x -= product(null, qr.least_squares(x), threads);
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

ColMatrix Relations::shortest(ColMatrix basic, Threads& threads) const {
  if (basis.empty()) return basic;
  const auto all = Eigen::seqN(0, basic.cols());
  const auto solve =
      basis.size() <= others.size() ? shortest_by_constraints : shortest_by_projection;
  const ColMatrix x = solve(coefficients, basic(basis, all), threads);
  basic(basis, all) = x.topRows(Index(basis.size()));
  basic(others, all) = x.bottomRows(Index(others.size()));
  return basic;
}

void describe_null_space(const ColMatrix& null, const Array& errors, const Moments::Totals& totals,
                         bool centred, Design& design) {
  const Index p = design.norms.size();
  const Array norms = design.norms, mean = totals.mean.high.head(p);
  const Array per_row = reciprocal(norms / std::sqrt(totals.weight));
  const Array slack = (norms > 0).select(10 * errors + kKeptWithin, 0.0);

  // A dependence among the centred columns holds without the constant if the origin keeps it. That
  // is a combination of the rows, whose factors multiply their errors.
  const double factors =
      design.inverse_root.cols() < design.rank
          ? kInfinity
          : 1 + std::sqrt(totals.weight) * (mean.matrix().transpose() * design.inverse_root).norm();
  ColMatrix mixed = ColMatrix::Zero(p, null.cols() > 0 ? kNullDirections : 0);
  Random random(0);
  for (Index d = 0; d < null.cols(); ++d) {
    const Array z = null.col(d), terms = z * mean * per_row;
    const double error = (z * slack).matrix().norm();
    design.ties_intercept |=
        std::abs(terms.sum()) > std::min(kMeansWithin * (z.matrix().norm() + terms.abs().sum()),
                                         error * factors + kSolved * terms.abs().sum());
    const double size = error * std::sqrt(double(mixed.cols() * null.cols()));
    if (size > 0) mixed += (z * per_row / size).matrix() * random.matrix(1, mixed.cols());
  }

  constexpr double kLeastLevel = 1e-100;  // so that a column of zeros must stay one
  for (Index j = 0; j < p; ++j) {
    if (norms[j] > 0) continue;
    design.dependent.push_back(j);
    design.ties_intercept |= centred && mean[j] != 0;
    if (mixed.cols() == 0) mixed = ColMatrix(ColMatrix::Zero(p, kNullDirections));
    const double share = kKeptWithin + 10 * totals.epsilon[j];
    mixed.row(j) = random.matrix(1, mixed.cols()) / (share * std::abs(mean[j]) + kLeastLevel);
  }
  std::sort(design.dependent.begin(), design.dependent.end());
  design.null_directions = mixed.array().isFinite().select(mixed, 0.0);
}

}  // namespace pcakit
