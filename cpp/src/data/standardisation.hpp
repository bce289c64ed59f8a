// How the stored numbers become the matrix that the solvers see.
#pragma once

#include "runtime/common.hpp"

namespace pcakit {

/// Entry x of column j, in a row of weight w, stands for √w·((x − shift[j]) − offset[j])·scale[j].
///
/// The shift is always subtracted from the stored numbers. The offset is no larger than a few
/// standard deviations, so sparse data can subtract it after multiplying, and stay sparse.
struct Standardisation {
  static Standardisation identity(Index cols) {
    return {Array::Zero(cols), Array::Zero(cols), Array::Ones(cols)};
  }

  Array shift, offset, scale;
  const double* weights = nullptr;
};

}  // namespace pcakit
