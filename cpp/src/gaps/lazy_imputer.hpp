// What Pca::imputer holds.
#pragma once

#include "pcakit/gaps.hpp"
#include "runtime/memo.hpp"

namespace pcakit {

/// Calls make() when the imputer is first needed, as a model of complete rows may never meet a gap.
inline std::function<const Imputer&()> lazy_imputer(std::function<Imputer()> make) {
  struct Made : Imputer {
    explicit Made(const std::function<Imputer()>& from) : Imputer(from()) {}
  };
  const auto held = std::make_shared<std::pair<std::function<Imputer()>, Memo>>();
  held->first = std::move(make);
  return [held]() -> const Imputer& { return held->second.get<Made>(held->first); };
}

}  // namespace pcakit
