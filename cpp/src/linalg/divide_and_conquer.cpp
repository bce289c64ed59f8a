#include "linalg/divide_and_conquer.hpp"

#include <Eigen/Eigenvalues>
#include <numeric>

#include "linalg/secular.hpp"
#include "runtime/matrices.hpp"

namespace pcakit {
namespace {

std::vector<Index> ascending_order(const Array& values) {
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](Index a, Index b) { return std::pair(values[a], a) < std::pair(values[b], b); });
  return order;
}

/// Joins the eigenpairs of two halves. In their bases, the whole matrix is D + z·zᵀ.
class Merge {
 public:
  Merge(const Eigenpairs& upper, const Eigenpairs& lower, double link, Threads& threads)
      : split_(upper.size()),
        n_(split_ + lower.size()),
        d_(n_),
        z_(n_),
        q_(unwritten<ColMatrix>(n_, n_)),
        halves_(n_, kLower) {
    d_ << upper.values, lower.values;
    z_ << upper.vectors.bottomRows(1).transpose(),
        std::copysign(1.0, link) * lower.vectors.topRows(1).transpose();
    z_ *= std::sqrt(std::abs(link));
    for_each_column(threads, n_, n_, [&](Index j) {
      q_.col(j).setZero();
      if (j < split_) {
        q_.col(j).head(split_) = upper.vectors.col(j);
      } else {
        q_.col(j).tail(n_ - split_) = lower.vectors.col(j - split_);
      }
    });
    std::fill_n(halves_.begin(), split_, kUpper);
    deflate();
  }

  Eigenpairs solve(Index count, bool float_vectors, Threads& threads) const {
    const RankOneUpdate update(d_(coupled_), z_(coupled_), threads);
    Array values = d_;
    values(coupled_) = update.eigenvalues();
    std::vector<Index> root_of(n_, -1), roots, slots;
    for (std::size_t i = 0; i < coupled_.size(); ++i) root_of[coupled_[i]] = Index(i);

    std::vector<Index> order = ascending_order(values);
    std::reverse(order.begin(), order.end());
    Eigenpairs result{values(order), unwritten<ColMatrix>(n_, count)};
    for (Index slot = 0; slot < count; ++slot) {
      if (root_of[order[slot]] < 0) {
        result.vectors.col(slot) = q_.col(order[slot]);
      } else {
        roots.push_back(root_of[order[slot]]), slots.push_back(slot);
      }
    }
    float_vectors&& suit_floats(result.values, count)
        ? multiply<float>(update, roots, slots, result.vectors, threads)
        : multiply<double>(update, roots, slots, result.vectors, threads);
    return result;
  }

 private:
  static constexpr char kUpper = 1, kLower = 2;

  /// The coupled columns of Q that reach into one half of the rows.
  template <class T>
  struct Half {
    Index top;
    std::vector<Index> members;  // positions in coupled_
    Eigen::MatrixX<T> columns;
  };

  /// Fills these `slots` of `vectors` with Q times the eigenvectors of those `roots`.
  template <class T>
  void multiply(const RankOneUpdate& update, const std::vector<Index>& roots,
                const std::vector<Index>& slots, ColMatrix& vectors, Threads& threads) const {
    // Most columns of Q are zero in one half, so each half of the rows is multiplied on its own.
    const Half<T> halves[] = {half<T>(kUpper, 0, split_, threads),
                              half<T>(kLower, split_, n_ - split_, threads)};
    threads.for_each(Chunks(Index(roots.size()), double(n_ * (n_ / 2 + 24)), n_ > 1024 ? 128 : 48),
                     [&](Index begin, Index end) {
                       ColMatrix u(Index(coupled_.size()), end - begin);
                       for (Index c = begin; c < end; ++c)
                         u.col(c - begin) = update.eigenvector(roots[c]);
                       for (const Half<T>& h : halves) {
                         Eigen::MatrixX<T> used(Index(h.members.size()), u.cols());
                         for (Index c = 0; c < u.cols(); ++c)
                           used.col(c) = u.col(c)(h.members).template cast<T>();
                         const Eigen::MatrixX<T> rows = h.columns * used;
                         for (Index c = begin; c < end; ++c) {
                           vectors.col(slots[c]).segment(h.top, rows.rows()) =
                               rows.col(c - begin).template cast<double>();
                         }
                       }
                     });
  }

  template <class T>
  Half<T> half(char which, Index top, Index rows, Threads& threads) const {
    Half<T> h{top, {}, {}};
    for (std::size_t i = 0; i < coupled_.size(); ++i) {
      if (halves_[coupled_[i]] & which) h.members.push_back(Index(i));
    }
    h.columns = unwritten<Eigen::MatrixX<T>>(rows, Index(h.members.size()));
    for_each_column(threads, rows, h.columns.cols(), [&](Index c) {
      h.columns.col(c) = q_.col(coupled_[h.members[c]]).segment(top, rows).template cast<T>();
    });
    return h;
  }

  /// Sets aside the pairs that are right already: where z is negligible, or can be rotated onto a
  /// neighbour with nearly the same d.
  void deflate() {
    const double length = z_.matrix().norm();
    const double negligible = 2 * kEpsilon * std::max({d_.abs().maxCoeff(), square(length), 1e-40});
    for (const Index j : ascending_order(d_)) {
      if (std::abs(z_[j]) * length <= negligible) continue;
      if (!coupled_.empty()) {
        const Index i = coupled_.back();
        const double both = std::sqrt(square(z_[i]) + square(z_[j]));
        const double c = z_[j] / both, s = z_[i] / both, gap = d_[j] - d_[i];
        if (std::abs(gap * c * s) <= negligible) {
          const Eigen::VectorXd kept = s * q_.col(i) + c * q_.col(j);
          q_.col(i) = c * q_.col(i) - s * q_.col(j), q_.col(j) = kept;
          d_[i] += s * s * gap, d_[j] -= s * s * gap;
          z_[j] = both;
          halves_[j] |= halves_[i];
          coupled_.pop_back();
        }
      }
      coupled_.push_back(j);
    }
  }

  Index split_, n_;
  Array d_, z_;
  ColMatrix q_;
  std::vector<char> halves_;    // where each column of Q is not zero
  std::vector<Index> coupled_;  // by ascending d
};

/// Halves `range` until it is no larger than `leaf`, and merges what solve_leaf(range) returns.
template <class SolveLeaf>
Eigenpairs conquer(const Array& links, Range range, Index count, bool float_vectors, Index leaf,
                   Threads& threads, const SolveLeaf& solve_leaf) {
  if (range.size() <= leaf) return solve_leaf(range, count);
  const Index middle = range.begin + range.size() / 2;
  const auto part = [&](Range r) {
    return conquer(links, r, r.size(), false, leaf, threads, solve_leaf);
  };
  return Merge(part({range.begin, middle}), part({middle, range.end}), links[middle - 1], threads)
      .solve(count, float_vectors, threads);
}

void list_leaves(Range range, Index leaf, std::vector<Range>& leaves) {
  if (range.size() <= leaf) return leaves.push_back(range);
  list_leaves({range.begin, range.begin + range.size() / 2}, leaf, leaves);
  list_leaves({range.begin + range.size() / 2, range.end}, leaf, leaves);
}

}  // namespace

Eigenpairs tridiagonal_eigenpairs(Array diagonal, const Array& links, Index count,
                                  bool float_vectors, Threads& threads) {
  constexpr Index kLeaf = 16, kOneThreadsShare = 256;
  const Index n = diagonal.size();
  // Cutting link e leaves two blocks, less |e| at the cut, plus a matrix of rank one.
  const auto solve_by_qr = [&](Range r, Index wanted) {
    Eigen::VectorXd d = diagonal.segment(r.begin, r.size());
    if (r.begin > 0) d[0] -= std::abs(links[r.begin - 1]);
    if (r.end < n) d[r.size() - 1] -= std::abs(links[r.end - 1]);
    Eigen::SelfAdjointEigenSolver<ColMatrix> qr;
    qr.computeFromTridiagonal(d, links.segment(r.begin, r.size() - 1).matrix());
    if (qr.info() != Eigen::Success) throw NotConverged("the dense eigensolver did not converge");
    return Eigenpairs{qr.eigenvalues().reverse(),
                      qr.eigenvectors().rightCols(wanted).rowwise().reverse()};
  };

  // Small blocks go to one thread each. Above them, the threads share each merge.
  const Index share = std::clamp((n + 1) / 2, kLeaf, kOneThreadsShare);
  std::vector<Range> blocks;
  list_leaves({0, n}, share, blocks);
  std::vector<Eigenpairs> solved(n);
  threads.for_each(
      Chunks::one_each(Index(blocks.size()), double(1500 * n * share)), [&](Index b, Index) {
        Options alone;
        alone.threads = 1;
        Threads serial(alone);
        const Range r = blocks[b];
        solved[r.begin] =
            conquer(links, r, r.size() == n ? count : r.size(), false, kLeaf, serial, solve_by_qr);
      });
  return conquer(links, {0, n}, count, float_vectors, share, threads,
                 [&](Range r, Index) { return std::move(solved[r.begin]); });
}

}  // namespace pcakit
