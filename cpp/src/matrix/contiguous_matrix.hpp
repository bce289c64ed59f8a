// The standardised data B as a matrix of lines that stay where they lie.
#pragma once

#include "input/contiguous_view.hpp"
#include "input/standardisation.hpp"
#include "kernels/line_products.hpp"

namespace pcakit {

/// The kernels see D, the data less its centre rounded to T. The standardised data is then
/// D·diag(scale) − 1·centre_errorᵀ, and B is that or its transpose. The scale and the centre's
/// error are applied to V or to the product, which are small.
template <class T>
class ContiguousMatrix {
 public:
  /// Room for one thread's pointers to the lines in hand.
  using Scratch = std::vector<const T*>;

  static std::optional<ContiguousMatrix> of(const DataView& view, const Standardisation& s,
                                            bool transposed) {
    auto lines = ContiguousView<T>::of(view);
    if (!lines || s.weights || !s.rounded<T>().can_scale_afterwards) return {};
    return ContiguousMatrix(std::move(*lines), s, transposed);
  }

  bool rows_are_lines() const { return lines_.are_rows() != transposed_; }
  bool transposed() const { return transposed_; }
  bool is_scaled() const { return rounded_.scales_anything; }
  const Array& scale() const { return scale_; }
  auto centre_error() const { return rounded_.centre_error().template cast<double>(); }

  /// c += D[rows, cols]·w, or its transpose times w. The rows of w and c count from that part.
  void add_product(Range rows, Range cols, bool transpose, Columns<const T> w, Index k,
                   Columns<T> c, Scratch& starts) const {
    const Range lines = rows_are_lines() ? rows : cols, span = rows_are_lines() ? cols : rows;
    starts.resize(lines.size());
    for (Index i = 0; i < lines.size(); ++i) starts[i] = lines_[lines.begin + i] + span.begin;
    const auto add = [&](const auto& band) {
      for_each_group(k, [&](Index j, auto count) {
        constexpr int kCount = decltype(count)::value;
        rows_are_lines() != transpose ? add_along<kCount>(band, w.from(0, j), c.from(0, j))
                                      : add_across<kCount>(band, w.from(0, j), c.from(0, j));
      });
    };
    const T* centre = rounded_.centre().data();
    lines_.are_rows()
        ? add(Band<T, false>{starts.data(), lines.size(), span.size(), centre + span.begin})
        : add(Band<T, true>{starts.data(), lines.size(), span.size(), centre + lines.begin});
  }

 private:
  ContiguousMatrix(ContiguousView<T> lines, const Standardisation& s, bool transposed)
      : lines_(std::move(lines)),
        transposed_(transposed),
        scale_(s.scale),
        rounded_(s.rounded<T>()) {}

  ContiguousView<T> lines_;
  bool transposed_;
  const Array& scale_;
  const Rounded<T>& rounded_;
};

}  // namespace pcakit
