// The one way in for sparse data: a row or column at a time, standardised but still sparse.
#pragma once

#include "input/standardisation.hpp"
#include "input/weighted_data.hpp"
#include "kernels/sparse_products.hpp"

namespace pcakit {

/// Reads the lines of M, where the standardised matrix, or its transpose, is M − outer·innerᵀ.
///
/// Columns with a shift are nearly full anyway, and M holds them centred and whole, as it does
/// the view's dense columns. So the rank-one term stays small, and cancels no digits.
template <class T>
class SparseReader {
 public:
  SparseReader(const WeightedData& data, const Standardisation& s, bool by_rows)
      : data_(data), x_(data.sparse(by_rows)), s_(s) {
    if (line_width(x_) + data.cols() >= Index(1) << 32) {
      throw InvalidInput("a sparse row or column must be shorter than 2^32 in this layout");
    }
    Array roots = Array::Ones(data.rows());
    if (s.weights) roots = Eigen::Map<const Array>(s.weights, data.rows()).sqrt();
    Array implicit = s.offset * s.scale;

    for (Index j = 0; j < data.cols(); ++j) {
      if (s.shift[j] == 0 && j < x_.cols) continue;
      if (j < x_.cols) shifted_.push_back(j);
      implicit[j] = 0;
    }
    has_one_scale_ = (s.scale == s.scale[0]).all();
    rows_are_plain_ = shifted_.empty() && data.cols() == x_.cols && has_one_scale_;
    outer = std::move(by_rows ? roots : implicit);
    inner = std::move(by_rows ? implicit : roots);
  }

  Index lines() const { return outer.size(); }
  Index width() const { return inner.size(); }
  double mean_size() const {
    const Index whole = Index(shifted_.size()) + data_.cols() - x_.cols;
    return (double(x_.stored) + double(whole) * double(data_.rows())) / double(lines() + 1);
  }

  /// Each index comes out once, but not always in order.
  PCAKIT_INLINE void read(Index number, SparseLine<T>& line) const {
    read(number, {0, width()}, line);
  }

  /// Reads a part of a column, or a whole row. Indices count from the start of the part.
  PCAKIT_INLINE void read(Index number, Range part, SparseLine<T>& line) const {
    const Range entries = entries_of(x_, number, part);
    if (x_.by_rows ? rows_are_plain_ : !s_.weights && s_.shift[number] == 0) {
      const double factor = x_.by_rows ? outer[number] * s_.scale[0] : s_.scale[number];
      read_plain(factor == 0 ? Range{0, 0} : entries, part.begin, factor, line);
    } else {
      read_standardising(number, part, entries, line);
    }
  }

  Array outer, inner;

 private:
  template <class S>
  static const S* aligned(const void* array, bool has_type) {
    const bool usable = has_type && reinterpret_cast<std::uintptr_t>(array) % alignof(S) == 0;
    return usable ? static_cast<const S*>(array) : nullptr;
  }

  /// Reads a line that is only multiplied by one factor, which is the usual case.
  PCAKIT_INLINE void read_plain(Range entries, Index origin, double factor,
                                SparseLine<T>& line) const {
    line.size = entries.size();
    line.index = stored_indices_ && origin == 0
                     ? stored_indices_ + entries.begin
                     : copy_indices(entries, origin, line.index_buffer.data());
    line.value = stored_values_ && factor == 1
                     ? stored_values_ + entries.begin
                     : copy_values(entries, factor, line.value_buffer.data());
  }

  template <class S, class To, class Change>
  static const To* copy(const void* array, Range entries, To* __restrict to, const Change& change) {
    const char* from = static_cast<const char*>(array) + entries.begin * sizeof(S);
    for (Index e = 0; e < entries.size(); ++e) to[e] = change(load<S>(from + e * sizeof(S)));
    // The next line lies just behind, and is likely about as long.
    const Index bytes = entries.size() * sizeof(S);
    for (Index at = bytes; at < 2 * bytes; at += kCacheLine) __builtin_prefetch(from + at, 0, 2);
    return to;
  }

  const std::uint32_t* copy_indices(Range entries, Index origin, std::uint32_t* to) const {
    const auto narrow = [=](auto i) { return std::uint32_t(i) - std::uint32_t(origin); };
    return x_.index_dtype == DType::i32 ? copy<std::int32_t>(x_.indices, entries, to, narrow)
                                        : copy<std::int64_t>(x_.indices, entries, to, narrow);
  }

  const T* copy_values(Range entries, double factor, T* to) const {
    return visit_dtype(x_.dtype, [&](auto number) {
      return copy<decltype(number)>(x_.values, entries, to,
                                    [=](auto x) { return T(double(x) * factor); });
    });
  }

  void read_standardising(Index number, Range part, Range entries, SparseLine<T>& line) const {
    std::uint32_t* __restrict index = line.index_buffer.data();
    T* __restrict value = line.value_buffer.data();
    Index size = x_.by_rows && outer[number] > 0 ? read_row(number, entries, index, value) : 0;
    const auto emit = [&](Index i, double x) {
      index[size] = std::uint32_t(i - part.begin), value[size++] = T(x);
    };
    if (!x_.by_rows) {
      read_column(number, part, entries, emit);
    } else if (outer[number] > 0 && data_.cols() > x_.cols) {
      data_.for_each_dense(number, {x_.cols, data_.cols()},
                           [&](Index j, auto x) { emit(j, s_(j, x) * outer[number]); });
    }
    line.index = line.index_buffer.data(), line.value = line.value_buffer.data(), line.size = size;
  }

  /// Scales the whole row in vectors, and then mends the few entries of the shifted columns. Those
  /// that were not stored come last. Returns the number of entries.
  Index read_row(Index row, Range entries, std::uint32_t* index, T* __restrict value) const {
    const double root = outer[row], *scale = s_.scale.data();
    const Index stored = entries.size();
    Index size = stored;
    copy_indices(entries, 0, index);
    visit_dtype(x_.dtype, [&](auto number) {
      using S = decltype(number);
      const char* from = static_cast<const char*>(x_.values) + entries.begin * sizeof(S);
      const auto at = [=](Index e) { return load<S>(from + e * sizeof(S)); };
      if (has_one_scale_) {
        copy_values(entries, scale[0] * root, value);
      } else {
        for (Index e = 0; e < stored; ++e) value[e] = T(double(at(e)) * scale[index[e]] * root);
      }
      for (const Index j : shifted_) {
        const Index e = last_up_to(index, stored, j);
        if (e < stored && index[e] == j) {
          value[e] = T(s_(j, at(e)) * root);
        } else {
          index[size] = std::uint32_t(j), value[size++] = T(s_(j, 0.0) * root);
        }
      }
    });
    return size;
  }

  /// A binary search with no branch to mispredict, so that several of them overlap.
  static PCAKIT_INLINE Index last_up_to(const std::uint32_t* ascending, Index size, Index j) {
    Index first = 0;
    for (; size > 1; size -= size / 2) first += ascending[first + size / 2] <= j ? size / 2 : 0;
    return first;
  }

  template <class Emit>
  void read_column(Index j, Range rows, Range entries, const Emit& emit) const {
    const double* roots = inner.data();
    const auto weighed = [&](Index row, double x) {
      if (roots[row] > 0) emit(row, x * roots[row]);
    };
    if (s_.shift[j] == 0) {
      const double scale = s_.scale[j];
      return for_each_entry(x_, entries,
                            [&](Index row, auto x) { weighed(row, double(x) * scale); });
    }
    Index next = rows.begin;
    for_each_entry(x_, entries, [&](Index row, auto x) {
      while (next < row) weighed(next++, s_(j, 0.0));
      weighed(next++, s_(j, x));
    });
    while (next < rows.end) weighed(next++, s_(j, 0.0));
  }

  const WeightedData& data_;
  const SparseBlock& x_;
  const Standardisation& s_;
  std::vector<Index> shifted_;
  bool has_one_scale_, rows_are_plain_;
  // The stored arrays, if they have the kernels' types.
  const std::uint32_t* stored_indices_ =
      aligned<std::uint32_t>(x_.indices, x_.index_dtype == DType::i32);
  const T* stored_values_ =
      aligned<T>(x_.values, x_.dtype == (sizeof(T) == 4 ? DType::f32 : DType::f64));
};

}  // namespace pcakit
