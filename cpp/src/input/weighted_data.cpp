#include "input/weighted_data.hpp"

#include "input/data_in_parts.hpp"
#include "input/non_finite.hpp"
#include "runtime/platform.hpp"

namespace pcakit {

WeightedData::WeightedData(DataView view, Threads& threads)
    : view_(std::move(view)), threads_(&threads), totals_{rows(), double(rows()), 0} {}

WeightedData WeightedData::derived(DataView view, Threads& threads) {
  WeightedData data(std::move(view), threads);
  data.is_data_ = data.needs_centring_ = false;
  return data;
}

WeightedData::WeightedData(DataView view, const WeightedData& whole, bool needs_centring)
    : view_(std::move(view)),
      threads_(whole.threads_),
      weights_(whole.weights_),
      totals_(whole.totals_),
      dropped_(whole.dropped_),
      is_data_(whole.is_data_),
      needs_centring_(needs_centring),
      sorted_(whole.sorted_),
      copies_{whole.copies_[0], whole.copies_[1]} {}

WeightedData::WeightedData(const DataInParts& parts, Threads& threads)
    : rows_(parts.parts.by_rows ? parts.census.lines : parts.census.across),
      cols_(parts.norms.size()),
      parts_(&parts),
      threads_(&threads),
      totals_{parts.totals.count, parts.totals.weight, parts.totals.log_weight},
      dropped_(parts.totals.dropped),
      needs_centring_(parts.centred) {
  totals_.unit = parts.totals.unit_weight;
}

WeightedData::WeightedData(DataView view, Weights weights, Missing missing, Threads& threads)
    : WeightedData(std::move(view), threads) {
  if (cols() == 0) throw InvalidInput("X has no columns");
  require_memory(256 * double(cols()), "keeping track of this many columns", "use fewer");
  if (weights.data && weights.size != rows()) {
    throw InvalidInput(text("there are ", weights.size, " weights for ", rows(), " rows"));
  }
  if (view_.sparse()) sorted_ = check_indices(*view_.sparse(), threads);

  weights_ = weights.data;
  if (missing == Missing::drop) {
    own_weights_.assign(rows(), 1.0);
    if (weights_) std::copy_n(weights_, rows(), own_weights_.begin());
    mark_missing(*this, own_weights_.data());
    const auto is_marked = [](double w) { return std::isnan(w); };
    dropped_ = std::count_if(own_weights_.begin(), own_weights_.end(), is_marked);
    if (dropped_ > 0) {
      for (double& w : own_weights_) w = is_marked(w) ? 0 : w;
      weights_ = own_weights_.data();
    }
  }
  if (weights_) totals_ = total_weights(weights_, rows());
}

const SparseBlock& WeightedData::sparse(bool by_rows) const {
  const SparseBlock& given = *view_.sparse();
  if (sorted_ && given.by_rows == by_rows) return given;
  if (!copies_[by_rows]) {
    const SparseBlock& source = given.by_rows == by_rows ? sparse(!by_rows) : given;
    copies_[by_rows] = std::make_shared<OtherLayout>(source, *threads_);
  }
  return copies_[by_rows]->block();
}

void WeightedData::read_row(Index row, Range cols, double* values) const {
  const auto keep = [=](Index j, auto x) { values[j - cols.begin] = double(x); };
  for_each_dense(row, cols, keep);
  if (!view_.sparse()) return;

  const SparseBlock& x = sparse(sparse_by_rows());
  std::fill_n(values, x.cols, 0.0);
  if (x.by_rows) return for_each_entry(x, row, keep);
  for (Index j = 0; j < x.cols; ++j) {
    for_each_entry(x, entries_of(x, j, {row, row + 1}), [&](Index, auto value) { keep(j, value); });
  }
}

std::vector<DType> WeightedData::dtypes() const {
  std::vector<DType> types(cols(), view_.sparse() ? view_.sparse()->dtype : DType::f64);
  for (const DataView::Strip& strip : view_.strips()) {
    DType type = strip.blocks.front().dtype;
    for (const DenseBlock& block : strip.blocks) type = block.dtype == type ? type : DType::f64;
    std::fill_n(types.begin() + strip.first_col, strip.cols, type);
  }
  return types;
}

}  // namespace pcakit
