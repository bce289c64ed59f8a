// The one driver of passes over the data.
#pragma once

#include "runtime/range.hpp"
#include "runtime/threads.hpp"

namespace pcakit {

/// Threads take chunks of rows, and go through each in tiles of `height` rows.
///
/// Each thread has a state = make(), and calls visit(state, rows, next) for each tile. `next` is
/// its tile to come, for prefetching, and is empty at the end of a chunk. If there is a `merge`, it
/// is called with the state after each chunk, in the order of the chunks.
template <class Make, class Visit, class... Merge>
void for_each_tile(Threads& threads, const Chunks& chunks, Index height, const Make& make,
                   const Visit& visit, const Merge&... merge) {
  const auto chunk = [&](decltype(make())& state, Index begin, Index end) {
    const Tiling tiles{{begin, end}, height};
    for (const Range rows : tiles) visit(state, rows, tiles.after(rows));
  };
  if constexpr (sizeof...(Merge) > 0) {
    threads.reduce(chunks, make, chunk, merge...);
  } else {
    threads.for_each(chunks, make, chunk);
  }
}

}  // namespace pcakit
