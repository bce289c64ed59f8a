// Saved models. docs/file-format.md describes the bytes.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "pcakit/least_squares.hpp"
#include "pcakit/pca.hpp"

namespace pcakit {

using Texts = std::vector<std::string>;

/// Named matrices and lists of UTF-8 text. One archive can hold a PCA, a linear model and moments.
using Archive = std::map<std::string, std::variant<Matrix, Texts>>;

PCAKIT_API std::string encode(const Archive& archive);
/// Throws FormatError, having checked every size against the bytes that are there.
PCAKIT_API Archive decode(std::string_view bytes);

/// Replaces `path` atomically: a reader finds the old file or the new one, whole.
PCAKIT_API void write_archive(const Archive& archive, const std::filesystem::path& path);
PCAKIT_API Archive read_archive(const std::filesystem::path& path);

PCAKIT_API void put(Archive& archive, const Pca& model);
/// With more columns than rows, Design::inverse_root is left out unless moments were put before.
PCAKIT_API void put(Archive& archive, const LinearModel& model);
PCAKIT_API void put(Archive& archive, const Moments& moments);
/// Putting a Pca also puts its imputer.
PCAKIT_API void put(Archive& archive, const Imputer& imputer);

/// Each throws FormatError if the archive lacks that part, or its shapes disagree.
PCAKIT_API Pca get_pca(const Archive& archive);
PCAKIT_API LinearModel get_linear_model(const Archive& archive);
PCAKIT_API Moments get_moments(const Archive& archive);
PCAKIT_API Imputer get_imputer(const Archive& archive);

/// The labels of the columns, in order; empty if none were saved.
PCAKIT_API Texts get_columns(const Archive& archive);

/// Saves a Pca, a LinearModel or Moments, with the labels of its columns if they have any.
template <class Model>
void save(const Model& model, const std::filesystem::path& path, const Texts& columns = {}) {
  Archive archive;
  put(archive, model);
  if (!columns.empty()) archive["columns"] = columns;
  write_archive(archive, path);
}

inline Pca load_pca(const std::filesystem::path& path) { return get_pca(read_archive(path)); }

/// Also reads the PCR and PCRCV models that Python saves.
inline LinearModel load_linear_model(const std::filesystem::path& path) {
  return get_linear_model(read_archive(path));
}

inline Moments load_moments(const std::filesystem::path& path) {
  return get_moments(read_archive(path));
}

}  // namespace pcakit
