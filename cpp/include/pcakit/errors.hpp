// Everything that pcakit throws, besides std::bad_alloc and std::filesystem::filesystem_error.
#pragma once

#include <new>
#include <stdexcept>
#include <string>

#include "pcakit/types.hpp"

namespace pcakit {

/// The data or the options cannot be used. The message names the cause.
struct PCAKIT_API InvalidInput : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// The first NaN or infinity in the data. Targets are numbered after the columns of X.
struct PCAKIT_API NonFinite : InvalidInput {
  NonFinite(Index at_row, Index at_column, bool nan)
      : InvalidInput(std::string(nan ? "NaN" : "infinity") + " in column " +
                     std::to_string(at_column) + ", row " + std::to_string(at_row)),
        row(at_row),
        column(at_column),
        is_nan(nan) {}
  Index row, column;
  bool is_nan;
};

/// No solver met the accuracy promise.
struct PCAKIT_API NotConverged : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A saved model is truncated, corrupt, of another kind or from a newer release.
struct PCAKIT_API FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The progress callback returned false.
struct PCAKIT_API Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error("cancelled") {}
};

/// The request cannot fit in memory, and was refused before anything was allocated.
class PCAKIT_API TooLarge : public std::bad_alloc {
 public:
  explicit TooLarge(const std::string& message) : message_(message) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // copies without throwing, unlike a string
};

}  // namespace pcakit
