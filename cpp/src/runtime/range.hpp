// Ranges of rows or columns, and cutting them into tiles.
#pragma once

#include <algorithm>

#include "runtime/common.hpp"

namespace pcakit {

/// Positions from `begin` up to `end`.
struct Range {
  Index begin, end;
  Index size() const { return end - begin; }
};

/// A range in parts of `step` positions, of which the last may be shorter.
struct Tiling {
  struct Iterator {
    Range operator*() const { return part; }
    void operator++() { part = tiling->after(part); }
    bool operator!=(std::nullptr_t) const { return part.size() > 0; }
    const Tiling* tiling;
    Range part;
  };

  Index count() const { return ceil_div(whole.size(), step); }
  Range operator[](Index number) const { return from(whole.begin + number * step); }
  /// Empty after the last part.
  Range after(Range part) const { return from(part.end); }
  Range from(Index first) const { return {first, std::min(whole.end, first + step)}; }

  Iterator begin() const { return {this, from(whole.begin)}; }
  std::nullptr_t end() const { return nullptr; }

  Range whole;
  Index step;
};

}  // namespace pcakit
