#include "linalg/tridiagonal.hpp"

#include "kernels/simd.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {
namespace {

constexpr Index W = kLanes<double>;

/// The vectors of one step. Each is zero above the rows that are left.
struct Step {
  const double *old_v, *old_w;  // the update A ← A − v·wᵀ − w·vᵀ that is still owed
  const double* v;
};

/// Applies the owed update to the W columns from `col`, and adds their share of A·v to y, in one
/// trip through memory. Their diagonal block is stored whole, and the rest below it.
void update_and_multiply(double* a, Index height, Index col, const Step& step, double* y) {
  using V = Vec<double>;
  const double *old_v = step.old_v, *old_w = step.old_w, *v = step.v;
  for (Index j = col; j < col + W; j += 2) {
    double *left = a + j * height, *right = left + height;
    const double v0 = old_v[j], v1 = old_v[j + 1], w0 = old_w[j], w1 = old_w[j + 1];
    const double x0 = v[j], x1 = v[j + 1];
    V dot0{}, dot1{};
    const auto rows = [&](Index i, auto below_diagonal) {
      const V vi = load<V>(old_v + i), wi = load<V>(old_w + i), xi = load<V>(v + i);
      const V a0 = load<V>(left + i) - vi * w0 - wi * v0,
              a1 = load<V>(right + i) - vi * w1 - wi * v1;
      store(left + i, a0), store(right + i, a1);
      dot0 += a0 * xi, dot1 += a1 * xi;
      if (below_diagonal) store(y + i, load<V>(y + i) + a0 * x0 + a1 * x1);
    };
    rows(col, std::false_type());
    for (Index i = col + W; i < height; i += W) rows(i, std::true_type());
    double sum0 = 0, sum1 = 0;
    for (Index i = 0; i < W; ++i) sum0 += dot0[i], sum1 += dot1[i];
    y[j] += sum0, y[j + 1] += sum1;
  }
}

/// Replaces x by v with (I − v·vᵀ)·x = β·e₁, and returns β.
double make_reflector(Eigen::Ref<Eigen::VectorXd> x) {
  const double first = x[0], rest = x.tail(x.size() - 1).squaredNorm();
  if (rest < 1e-200) {
    x.setZero();
    return first;
  }
  const double beta = -std::copysign(std::sqrt(first * first + rest), first);
  x[0] -= beta;
  x /= std::sqrt(beta * (beta - first));
  return beta;
}

}  // namespace

Tridiagonal::Tridiagonal(const ColMatrix& matrix, double scale, Threads& threads)
    : diagonal(matrix.rows()), subdiagonal(matrix.rows() - 1), threads_(threads) {
  // An odd number of vectors to a column keeps columns out of each other's cache sets.
  const Index n = matrix.rows(), height = (ceil_div(n, W) | 1) * W;
  ColMatrix& a = reflectors_;
  a = unwritten<ColMatrix>(height, round_up(n, W));
  for_each_column(threads, height, a.cols(), [&](Index j) {
    const Index top = j / W * W;
    a.col(j).setZero();
    if (j < n) a.col(j).segment(top, n - top) = scale * matrix.col(j).tail(n - top);
  });

  // Shares of the columns, each with a y of its own. Their number depends on the size alone.
  const auto shares_for = [](Index rows) { return rows < 160 ? 1 : 2 * (1 + rows / 1024); };
  ColMatrix y(height + 2 * W, shares_for(n));
  Eigen::VectorXd old_v = Eigen::VectorXd::Zero(height), old_w = old_v, v = old_v;
  for (Index k = 0; k < n; ++k) {
    const Index rows = n - k - 1, first = (k + 1) / W * W, shares = shares_for(rows);
    a.col(k).segment(k, n - k) -=
        old_v.segment(k, n - k) * old_w[k] + old_w.segment(k, n - k) * old_v[k];
    diagonal[k] = a(k, k);
    if (rows == 0) break;
    v.head(k + 1).setZero();
    v.segment(k + 1, rows) = a.col(k).segment(k + 1, rows);
    subdiagonal[k] = make_reflector(v.segment(k + 1, rows));
    a.col(k) = v;
    old_v[k] = old_w[k] = 0;  // so that the finished columns in the first block stay as they are

    const Step step{old_v.data(), old_w.data(), v.data()};
    const auto sweep = [&](Index turn, Index) {
      // Each step starts with the pair of shares that the last one ended with, which is in cache.
      const Index share = k % 2 && shares > 1 ? (shares - 1 - turn) ^ 1 : turn;
      y.col(share).segment(first, height - first).setZero();
      // Blocks of columns are dealt out in turn, so that each stays in one core's cache.
      for (Index col = first; col < n; col += W) {
        if (col / W % shares == share)
          update_and_multiply(a.data(), height, col, step, &y(0, share));
      }
    };
    if (shares == 1) {
      sweep(0, 1);
    } else {
      threads.for_each(Chunks::one_each(shares, std::pow(double(rows), 3)), sweep);
    }

    // H·A·H = A − v·wᵀ − w·vᵀ, with w = A·v − (vᵀA·v / 2)·v.
    old_v.swap(v);
    auto w = old_w.segment(k + 1, rows);
    w = y.col(0).segment(k + 1, rows);
    for (Index share = 1; share < shares; ++share) w += y.col(share).segment(k + 1, rows);
    w -= w.dot(old_v.segment(k + 1, rows)) / 2 * old_v.segment(k + 1, rows);
  }
}

template <class T>
void Tridiagonal::back_transform(ColMatrix& z) const {
  using Numbers = Eigen::MatrixX<T>;
  // A longer run multiplies faster, but takes more setting up.
  const Index n = z.rows(), run = z.cols() < 600 ? 32 : 64, blocks = ceil_div(n - 1, run);
  if (z.cols() == 0) return;
  const auto block_of = [&](Index b) {
    const Index first = b * run;
    return reflectors_.block(first + 1, first, n - first - 1, std::min(run, n - 1 - first));
  };
  // A run of reflectors is I − V·S·Vᵀ, where S⁻¹ is the upper triangle of VᵀV with a unit diagonal.
  // Each thread takes some columns of z through all runs.
  std::vector<Numbers> runs(blocks), mixers(blocks);
  threads_.for_each(Chunks(blocks, double(n * run * run)), [&](Index begin, Index end) {
    for (Index b = begin; b < end; ++b) {
      ColMatrix gram = block_of(b).transpose() * block_of(b);
      gram.diagonal().setOnes();
      const auto identity = ColMatrix::Identity(gram.rows(), gram.cols());
      mixers[b] = gram.triangularView<Eigen::Upper>().solve(identity).template cast<T>();
      if (!std::is_same_v<T, double>) runs[b] = block_of(b).template cast<T>();
    }
  });
  Chunks columns(z.cols(), double(n * n));
  columns.size = round_up(ceil_div(z.cols(), 2 * ceil_div(z.cols(), 256)), 4);
  threads_.for_each(columns, [&](Index begin, Index end) {
    Numbers own = z.middleCols(begin, end - begin).template cast<T>();
    const auto reflect = [&](const auto& v, const Numbers& mixer) {
      auto part = own.bottomRows(v.rows());
      const Numbers mixed = mixer * Numbers(v.transpose() * part);
      part.noalias() -= v * mixed;
    };
    for (Index b = blocks; b-- > 0;) {
      if constexpr (std::is_same_v<T, double>) {
        reflect(block_of(b), mixers[b]);
      } else {
        reflect(runs[b], mixers[b]);
      }
    }
    z.middleCols(begin, end - begin) = own.template cast<double>();
  });
}

template void Tridiagonal::back_transform<float>(ColMatrix&) const;
template void Tridiagonal::back_transform<double>(ColMatrix&) const;

}  // namespace pcakit
