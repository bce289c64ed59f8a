// T² and Q are quadratic forms zᵀ·A·z. A filled row is normal with the covariance Γ = Σ − C, where
// C is that of its gaps. So the form has the mean tr(A·Γ), and the variance 2·tr(A·Γ·A·Γ).
#include "gaps/distance_moments.hpp"

#include "gaps/factors.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/products.hpp"

namespace pcakit {
namespace {

/// The columns are T² and Q. The rows are tr(A·Γ) and tr(A·Γ·A·Γ).
using Traces = Eigen::Array22d;

double trace_of_square(const ColMatrix& m) { return m.cwiseProduct(m.transpose()).sum(); }

/// What multiplies each z before it meets the components. A constant column adds nothing.
Array factors_for(const Pca& pca) {
  return (pca.deviation.array() > 0).select(pca.scale.array().inverse(), 0.0);
}

class UnderFullCovariance {
 public:
  UnderFullCovariance(const Pca& pca, const Imputer& model, Threads& threads)
      : precision_(model.precision) {
    const Index p = precision_.rows();
    const ColMatrix root = inverse_cholesky(precision_, threads), axes = pca.components;
    const ColMatrix covariance = product(root, root.transpose(), threads);
    const ColMatrix whitened = reciprocal(pca.score_deviation).matrix().asDiagonal() * axes;
    forms_[0] = inner_product(whitened, whitened, threads);
    forms_[1] =
        (ColMatrix::Identity(p, p) - inner_product(axes, axes, threads)) * (axes.rows() < p);
    for (int i = 0; i < 2; ++i) {
      scale_both_sides(forms_[i], factors_for(pca));
      const ColMatrix once = product(forms_[i], covariance, threads);
      sandwiches_[i] = product(once, forms_[i], threads);
      complete.col(i) << once.trace(), trace_of_square(once);
    }
  }

  Traces operator()(Gaps gaps) const {
    const Index m = gaps.size();
    const auto part = [&](const auto& whole) {
      return ColMatrix(
          ColMatrix::NullaryExpr(m, m, [&](Index i, Index j) { return whole(gaps[i], gaps[j]); }));
    };
    const ColMatrix c = inverse_by_sweeping(m, part(precision_));
    Traces traces = complete;
    for (int i = 0; i < 2; ++i) {
      const ColMatrix lost = part(forms_[i]) * c;
      traces(0, i) -= lost.trace();
      traces(1, i) += trace_of_square(lost) - 2 * part(sandwiches_[i]).cwiseProduct(c).sum();
    }
    return traces;
  }

  static double cost(double gaps) { return gaps * gaps * (8 * gaps + 100) + 1e4; }

  Traces complete;

 private:
  const Matrix& precision_;
  ColMatrix forms_[2], sandwiches_[2];  // A and A·Σ·A
};

/// Here the variance of Q takes the residuals of the columns to be independent.
class UnderLowRank {
 public:
  UnderLowRank(const Pca& pca, const Imputer& model)
      : factors_(model),
        scales_(factors_for(pca)),
        noise_(model.noise.array() * scales_.square()),
        components_(pca.components),
        whitening_(reciprocal(pca.score_deviation)) {
    const double kept = double((whitening_ > 0).count());
    complete << kept, square(pca.residual_deviation), kept, noise_.square().sum();
  }

  Traces operator()(Gaps gaps) const {
    ColMatrix gram = factors_.no_gram();
    factors_.add_gram(gaps, gram);
    const std::vector<Index> m(gaps.begin(), gaps.end());
    const ColMatrix uncertainty = factors_.model().ridge * factors_.inverse(gram);
    const ColMatrix axes =
        factors_.axes()(Eigen::indexing::all, m) * scales_(m).matrix().asDiagonal();
    const ColMatrix components = components_(Eigen::indexing::all, m),
                    overlap = components * axes.transpose();
    const Array noise = noise_(m);
    // The covariance that the scores lose, and the trace of C.
    ColMatrix lost = overlap * uncertainty * overlap.transpose() +
                     components * noise.matrix().asDiagonal() * components.transpose();
    const double in_all = (axes * axes.transpose()).cwiseProduct(uncertainty).sum() + noise.sum();
    const double of_q = in_all - lost.trace();
    scale_both_sides(lost, whitening_);
    lost.diagonal() -= (whitening_ > 0).cast<double>().matrix();
    Traces traces;
    traces << -lost.trace(), complete(0, 1) - of_q, lost.squaredNorm(),
        complete(1, 1) - noise.square().sum();
    return traces;
  }

  double cost(double gaps) const { return 16 * gaps * square(double(factors_.width())) + 1e4; }

  Traces complete;

 private:
  const Factors factors_;
  const Array scales_, noise_;
  const ColMatrix components_;
  const Array whitening_;
};

template <class Under>
void write_moments(const Under& under, const GappedRows& rows, GapDistances& distances,
                   Threads& threads) {
  distances.means = under.complete.row(0).replicate(rows.rows() + 1, 1);
  distances.variances = 2 * under.complete.row(1).replicate(rows.rows() + 1, 1);
  const Chunks chunks(rows.items(), under.cost(rows.gaps_per_item()));
  threads.for_each(chunks, [&](Index begin, Index end) {
    Traces traces;
    for (Index item = begin; item < end; ++item) {
      if (item == begin || !(rows.gaps(item) == rows.gaps(item - 1)))
        traces = under(rows.gaps(item)).max(0.0);
      distances.means.row(rows.row(item)) = traces.row(0);
      distances.variances.row(rows.row(item)) = 2 * traces.row(1);
    }
  });
}

}  // namespace

void set_distance_moments(const Pca& pca, const Imputer& model, const GappedRows& rows,
                          GapDistances& distances, Threads& threads) {
  if (model.has_precision())
    return write_moments(UnderFullCovariance(pca, model, threads), rows, distances, threads);
  write_moments(UnderLowRank(pca, model), rows, distances, threads);
}

}  // namespace pcakit
