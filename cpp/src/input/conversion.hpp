// From stored numbers of any type and strides to standardised vectors.
#pragma once

#include "input/number.hpp"
#include "input/standardisation.hpp"
#include "runtime/range.hpp"

namespace pcakit {

/// The part of one block inside a tile, as `lines` that each `run` along memory.
struct Piece {
  const DenseBlock& block;
  Range run, lines;  // positions in the tile
  Index step, line_step;
  const char* first;   // the number at (run.begin, lines.begin)
  Index first_column;  // the data column at position 0 of the tile
  Index block_column;  // the block's column that `first` lies in
};

/// Where lines go. The strides are between a line's vectors, groups of kLanes<T> lines, and lines.
template <class T>
struct Target {
  T* operator()(std::size_t r, std::size_t line) const {
    constexpr std::size_t W = kLanes<T>;
    return origin + r / W * vector_jump + line / W * group_jump + line % W * line_jump + r % W;
  }

  T* origin;
  Index vector_jump, group_jump, line_jump;
};

/// Standardises a piece, whose numbers are of type S, into a target. The arithmetic is that of A,
/// which is T or wider.
template <class T, class A, class S, bool AlongColumns>
class Conversion {
 public:
  Conversion(const Rounded<A>& rounded, const Piece& piece, const Target<T>& target)
      : run_(piece.run),
        lines_(piece.lines),
        step_(piece.step),
        line_step_(piece.line_step),
        first_(piece.first),
        swapped_(piece.block.byte_swapped),
        centre_(rounded.centre().data() + piece.first_column),
        scale_(rounded.scale().data() + piece.first_column),
        centre_error_(rounded.centre_error().data() + piece.first_column),
        target_(target) {}

  // Inlined, so that the members are local variables, which no store can change.
  PCAKIT_INLINE void run() const {
    Range vectors{run_.end, run_.end};
    Index ragged = lines_.begin;  // from this line on, what follows the vectors is still to do
    if constexpr (sizeof(S) <= sizeof(A)) {  // long doubles have no vectors
      if (!swapped_ && round_up(run_.begin, W) < run_.end) {
        vectors = {round_up(run_.begin, W), run_.end / W * W};
        if (step_ != sizeof(S)) {
          by_lines(vectors, step_);
        } else {
          by_lines(vectors, sizeof(S));
          if (vectors.end < run_.end) ragged = by_running_over(vectors.end);
        }
      }
    }
    one_by_one({run_.begin, vectors.begin}, lines_.begin);
    one_by_one({vectors.end, run_.end}, ragged);
  }

 private:
  static constexpr Index W = kLanes<T>;
  static constexpr int kParts = W / kLanes<A>;

  struct Constants {
    PCAKIT_INLINE Vec<T> standardise(const char* from, Index step = sizeof(S)) const {
      Vec<A> parts[kParts];
      for (int i = 0; i < kParts; ++i)
        parts[i] = deviations<A, S>(from + i * kLanes<A> * step, step, centre[i]) * scale[i] -
                   centre_error[i];
      return load_as<T, A>(parts);
    }
    Vec<A> centre[kParts], scale[kParts], centre_error[kParts];
  };

  PCAKIT_INLINE Constants constants(Index r, Index line) const {
    Constants c;
    for (int i = 0; i < kParts; ++i) {
      const auto of = [=](const A* all) {
        return AlongColumns ? load<Vec<A>>(all + r + i * kLanes<A>) : all[line] - Vec<A>{};
      };
      c.centre[i] = of(centre_), c.scale[i] = of(scale_), c.centre_error[i] = of(centre_error_);
    }
    return c;
  }

  PCAKIT_INLINE const char* source(Index r, Index line) const {
    return first_ + (r - run_.begin) * step_ + (line - lines_.begin) * line_step_;
  }

  PCAKIT_INLINE void by_lines(Range vectors, Index step) const {
    for (Index line = lines_.begin; line < lines_.end; ++line) {
      Constants c = constants(vectors.begin, line);
      T* to = target_(vectors.begin, line);
      const char* from = source(vectors.begin, line);
      for (Index r = vectors.begin; r < vectors.end;
           r += W, to += target_.vector_jump, from += W * step) {
        if (AlongColumns) c = constants(r, line);
        store(to, c.standardise(from, step));
      }
    }
  }

  /// A last vector, from r, can run over towards the next line unless a whole page might lie
  /// between them. Returns the first line that was left out.
  PCAKIT_INLINE Index by_running_over(Index r) const {
    constexpr Index kSmallestPage = 4096;
    Index line = lines_.begin;
    if (line_step_ <= 0 || line_step_ - run_.size() * step_ >= kSmallestPage) return line;
    Vec<T> inside{};
    for (Index i = 0; r + i < run_.end; ++i) inside[i] = 1;
    for (const Index safe = lines_.end - ceil_div(W * step_, line_step_); line < safe;) {
      Constants c = constants(r, line);
      T* to = target_(r, line);
      const char* from = source(r, line);
      for (const Index end = std::min(safe, line / W * W + W); line < end;
           ++line, to += target_.line_jump, from += line_step_) {
        if (!AlongColumns) c = constants(r, line);
        store(to, inside > 0 ? c.standardise(from) : Vec<T>{});
      }
    }
    return line;
  }

  PCAKIT_INLINE void one_by_one(Range rest, Index top) const {
    const auto one = [*this](Index r, Index line) {
      const Index j = AlongColumns ? r : line;
      const S x = read_number<S>(source(r, line), swapped_);
      *target_(r, line) = T(deviation(x, centre_[j]) * scale_[j] - centre_error_[j]);
    };
    if (rest.size() < W) {
      for (Index r = rest.begin; r < rest.end; ++r) {
        for (Index line = top; line < lines_.end; ++line) one(r, line);
      }
    } else {
      for (Index line = top; line < lines_.end; ++line) {
        for (Index r = rest.begin; r < rest.end; ++r) one(r, line);
      }
    }
  }

  const Range run_, lines_;
  const Index step_, line_step_;
  const char* const first_;
  const bool swapped_;
  const A *const centre_, *const scale_, *const centre_error_;
  const Target<T> target_;
};

template <class S, bool AlongColumns, class T, class A>
void convert(const Rounded<A>& rounded, const Piece& piece, const Target<T>& target) {
  Conversion<T, A, S, AlongColumns>(rounded, piece, target).run();
}

}  // namespace pcakit
