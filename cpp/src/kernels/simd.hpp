// Vectors of the target's width, from the compiler's vector extensions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "runtime/common.hpp"

namespace pcakit {

// A register tile is kTileRows × kTileVectors accumulators, which leaves four registers for the
// operands. PCAKIT_WIDE_TILES gives any CPU the AVX-512 geometry, so that tests can reach it.
#if defined(__AVX512F__) || defined(PCAKIT_WIDE_TILES)
constexpr int kVectorBytes = 64, kTileRows = 8;
#elif defined(__AVX__)
constexpr int kVectorBytes = 32, kTileRows = 4;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16, kTileRows = 8;
#else
constexpr int kVectorBytes = 16, kTileRows = 4;
#endif
constexpr int kTileVectors = 3;
constexpr int kCacheLine = 64;

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

/// Columns of the widest register tile.
template <class T>
constexpr std::ptrdiff_t kTileCols = kTileVectors * kLanes<T>;

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(sizeof(T) * Lanes)));
};
template <class T, int Lanes = kLanes<T>>
using Vec = typename VectorOf<T, Lanes>::type;

template <class V>
PCAKIT_INLINE V load(const void* from) {
  V value;
  std::memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

template <class V>
PCAKIT_INLINE void store(void* to, V value) {
  std::memcpy(to, &value, sizeof value);
}

template <class V>
PCAKIT_INLINE V magnitude(V v) {
  using Bits = decltype(v < v);
  return V(Bits(v) & ~Bits(-V{}));
}

/// Lane i of the result lies i steps from `from`. If they adjoin, compilers make it one load.
template <class To, class From, int... Lane>
PCAKIT_INLINE auto convert_lanes(const void* from, std::integer_sequence<int, Lane...>,
                                 std::ptrdiff_t step = sizeof(From)) {
  const auto* bytes = static_cast<const char*>(from);
  return Vec<To, sizeof...(Lane)>{To(load<From>(bytes + Lane * step))...};
}

/// Numbers of type From, `step` bytes apart, as a vector of T.
template <class T, class From, int Lanes = kLanes<T>>
PCAKIT_INLINE Vec<T, Lanes> gather_as(const void* from, std::ptrdiff_t step) {
  constexpr std::make_integer_sequence<int, Lanes> lanes;
  if (std::is_same_v<T, From> && step == sizeof(T)) return load<Vec<T, Lanes>>(from);
  if constexpr (sizeof(From) < 4) {
    return __builtin_convertvector(convert_lanes<std::int32_t, From>(from, lanes, step),
                                   Vec<T, Lanes>);
  } else {
    return convert_lanes<T, From>(from, lanes, step);
  }
}

/// Adjoining numbers of type From, as a vector of T.
template <class T, class From>
PCAKIT_INLINE Vec<T> load_as(const void* from) {
  return gather_as<T, From>(from, sizeof(From));
}

/// to[i] += from[i] for the kLanes<T> lanes of one vector, widening if Sum is wider than T.
template <class T, class Sum>
PCAKIT_INLINE void add_lanes(Sum* to, const T* from) {
  for (int i = 0; i < kLanes<T>; i += kLanes<Sum>) {
    store(to + i, load<Vec<Sum>>(to + i) + load_as<Sum, T>(from + i));
  }
}

/// Swaps the odd runs of Run lanes in `a` with the even runs in `b`.
template <int Run, class V, int... Lane>
PCAKIT_INLINE void swap_runs(V& a, V& b, std::integer_sequence<int, Lane...>) {
  constexpr int n = sizeof...(Lane);
#ifdef __clang__
  const V even = __builtin_shufflevector(a, b, (Lane & Run ? Lane - Run + n : Lane)...);
  b = __builtin_shufflevector(a, b, (Lane & Run ? Lane + n : Lane + Run)...);
#else
  using Mask = decltype(a < b);
  const V even = __builtin_shuffle(a, b, Mask{(Lane & Run ? Lane - Run + n : Lane)...});
  b = __builtin_shuffle(a, b, Mask{(Lane & Run ? Lane + n : Lane + Run)...});
#endif
  a = even;
}

/// Transposes a square of vectors by swapping off-diagonal blocks of size 1, 2, 4, ...
template <class T, int Run = 1>
PCAKIT_INLINE void transpose(Vec<T> (&square)[kLanes<T>]) {
  if constexpr (Run < kLanes<T>) {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) {
      if (i & Run) continue;
      swap_runs<Run>(square[i], square[i | Run], std::make_integer_sequence<int, kLanes<T>>());
    }
    transpose<T, 2 * Run>(square);
  }
}

/// Sums the lanes of each of Count vectors. Sum s ends up in lane s % W of vector s / W.
template <class T, int Count, int Run = 1>
PCAKIT_INLINE void add_across_lanes(Vec<T>* v) {
  if constexpr (Run < kLanes<T>) {
#pragma GCC unroll 16
    for (int i = 0; i < Count; i += 2) {
      Vec<T> a = v[i], b = v[std::min(i + 1, Count - 1)];
      swap_runs<Run>(a, b, std::make_integer_sequence<int, kLanes<T>>());
      v[i / 2] = a + b;
    }
    add_across_lanes<T, (Count + 1) / 2, 2 * Run>(v);
  }
}

}  // namespace pcakit
