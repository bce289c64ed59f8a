#include "data/sample.hpp"

#include "data/non_finite.hpp"
#include "runtime/machine.hpp"

namespace pcakit {

Sample::Sample(DataView view, Team& team)
    : view_(std::move(view)), team_(&team), totals_{rows(), double(rows()), 0} {}

Sample Sample::derived(DataView view, Team& team) {
  Sample sample(std::move(view), team);
  sample.is_data_ = sample.needs_centring_ = false;
  return sample;
}

Sample::Sample(DataView view, const Sample& whole, bool needs_centring)
    : view_(std::move(view)),
      team_(whole.team_),
      weights_(whole.weights_),
      totals_(whole.totals_),
      dropped_(whole.dropped_),
      is_data_(whole.is_data_),
      needs_centring_(needs_centring),
      sorted_(whole.sorted_),
      copies_{whole.copies_[0], whole.copies_[1]} {}

Sample::Sample(DataView view, Weights weights, Missing missing, Team& team)
    : Sample(std::move(view), team) {
  if (cols() == 0) {
    throw InvalidInput("X has no columns");
  }
  require_memory(256 * double(cols()), "keeping track of this many columns", "use fewer");
  if (weights.data && weights.size != rows()) {
    throw InvalidInput(text("there are ", weights.size, " weights for ", rows(), " rows"));
  }
  if (view_.sparse()) sorted_ = check_indices(*view_.sparse(), team);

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

const SparseBlock& Sample::sparse(bool by_rows) const {
  const SparseBlock& given = *view_.sparse();
  if (sorted_ && given.by_rows == by_rows) return given;
  if (!copies_[by_rows]) {
    const SparseBlock& source = given.by_rows == by_rows ? sparse(!by_rows) : given;
    copies_[by_rows] = std::make_shared<OtherLayout>(source, *team_);
  }
  return copies_[by_rows]->block();
}

void Sample::read_row(Index row, Range cols, double* values) const {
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

std::vector<DType> Sample::dtypes() const {
  std::vector<DType> types(cols(), view_.sparse() ? view_.sparse()->dtype : DType::f64);
  for (const DataView::Strip& strip : view_.strips()) {
    DType type = strip.blocks.front().dtype;
    for (const DenseBlock& block : strip.blocks) type = block.dtype == type ? type : DType::f64;
    std::fill_n(types.begin() + strip.first_col, strip.cols, type);
  }
  return types;
}

}  // namespace pcakit
