#include "regression/design_rows.hpp"

#include "kernels/product.hpp"

namespace pcakit {
namespace {

/// A sparse column is left unshifted if its centre is within so many standard deviations of 0.
constexpr double kMostImplicitCentre = 3;
/// A column longer than this, or shorter than its inverse, gets a unit in which squares are safe.
constexpr double kLongestPlainColumn = 1e60;

}  // namespace

DesignRows::DesignRows(const WeightedData& data, const LinearModel& model)
    : data_(data),
      shifting_(Standardisation::identity(data.cols())),
      offset_(model.centre.low),
      split_(data.view()),
      dense_data_(split_.dense, data, false) {
  std::vector<bool> is_dense(cols(), false);
  for (const Index j : split_.dense_cols) is_dense[j] = true;
  const double root_weight = std::sqrt(model.weight);
  for (Index j = 0; j < cols(); ++j) {
    const double centre = model.centre.high[j], norm = model.design.norms[j];
    const bool near_zero = std::abs(centre) * root_weight < kMostImplicitCentre * norm;
    (!is_dense[j] && near_zero ? offset_ : shifting_.shift)[j] += centre;
    if (norm > kLongestPlainColumn || (norm > 0 && norm < 1 / kLongestPlainColumn))
      shifting_.scale[j] = unit_for(norm);
  }
  if (data.view().sparse()) {
    sparse_.emplace(data, shifting_, true);
    return;
  }
  dense_shifting_ = shifting_.of_columns(split_.dense_cols);
  dense_.emplace(split_.dense, dense_shifting_, false);
  for (const Index j : split_.dense_cols) {
    if (dense_runs_.empty() || dense_runs_.back().end < j) dense_runs_.push_back({j, j});
    ++dense_runs_.back().end;
  }
  line_size_ = split_.dense.cols();
  for (const DataView::Strip* factor : split_.factors)
    line_size_ += 1 + Index(levels_.emplace_back(levels_of(*factor)).shifted.size());
}

DesignRows::Levels DesignRows::levels_of(const DataView::Strip& factor) const {
  const auto first = std::uint32_t(factor.first_col);
  Levels levels{std::vector<Entry>(slot_count(factor.blocks[0]), {first, 0}), {}};
  levels.by_slot[gap_slot(factor.blocks[0])].value = kNaN;
  for (Slot slot = 0; slot < factor.cols; ++slot) {
    const std::uint32_t j = first + slot;
    if (shifting_.shift[j] == 0) {
      levels.by_slot[slot] = {j, shifting_(j, 1.0)};
    } else {
      levels.shifted.push_back({j, slot, shifting_(j, 1.0), shifting_(j, 0.0)});
    }
  }
  return levels;
}

ColMatrix DesignRows::multiplier(const Eigen::Ref<const Matrix>& matrix, Index first) const {
  const Index p = cols(), k = matrix.cols();
  auto v = unwritten<ColMatrix>(p + 1, first + k);
  v.leftCols(first).setZero();
  threads().for_each(Chunks(k, double(kReadCost * p), 16), [&](Index begin, Index end) {
    for (const Range some : Tiling{{begin, end}, 16}) {
      auto own = v.middleCols(first + some.begin, some.size());
      own.row(p).setZero();
      for (Index i = 0; i < p; ++i) {
        const auto row = matrix.row(i).segment(some.begin, some.size());
        own.row(i) = row / scale()[i];
        own.row(p) -= offset_[i] * row;
      }
    }
  });
  return v;
}

ColMatrix DesignRows::to_basis(const LinearModel& model) const {
  ColMatrix v = multiplier(model.design.inverse_root, 1);
  v(cols(), 0) = constant_entry(model);
  return v;
}

DesignRows::Cursor::Cursor(const DesignRows& rows, bool in_order)
    : rows_(rows),
      line_(round_up(std::max(rows.cols(), rows.line_size_), kPadding)),
      height_(rows.dense_ && in_order ? rows.dense_->rows_in_cache(rows.dense_data_.cols(), 1) : 0),
      tile_(height_, height_ > 0 ? rows.dense_data_.cols() : 0),
      slots_(rows.split_.factors.size() * std::max<Index>(height_, 1)) {
  if (rows.sparse_) return;
  const std::vector<Index>& dense_cols = rows.split_.dense_cols;
  std::copy(dense_cols.begin(), dense_cols.end(), line_.index_buffer.begin());
  line_.index = line_.index_buffer.data(), line_.value = line_.value_buffer.data();
  line_.size = rows.line_size_;
  const Index first = Index(dense_cols.size());
  levels_.index = line_.index + first, levels_.value = line_.value + first;
  levels_.size = line_.size - first;
}

void DesignRows::Cursor::hold(Index row) {
  held_ = {row, std::min(rows_.rows(), row + std::max<Index>(height_, 1))};
  if (height_ > 0) {
    const Range cols{0, tile_.cols()}, next = Tiling{{0, rows_.rows()}, height_}.after(held_);
    rows_.dense_->read(held_, cols, tile_);
    rows_.dense_->prefetch(next, cols, height_ * ceil_div(cols.end, kLanes<double>), lookahead_);
  }
  for (std::size_t f = 0; f < rows_.split_.factors.size(); ++f)
    read_slots(rows_.split_.factors[f]->blocks[0], held_, &slots_[f * held_.size()]);
}

const SparseLine<double>& DesignRows::Cursor::read_levels(Index row) {
  hold(row);
  write_levels(row);
  return levels_;
}

void DesignRows::Cursor::convert_dense(Index row) {
  double* values = line_.value_buffer.data();
  rows_.dense_data_.for_each_dense(row, {0, rows_.dense_data_.cols()}, [&](Index j, auto x) {
    values[j] = rows_.dense_shifting_(j, x);
  });
}

RowMultiplier::RowMultiplier(const DesignRows& rows, const ColMatrix& v)
    : bias_(1, round_up(v.cols(), 4 * kLanes<double>)) {
  bias_.values().leftCols(v.cols()) = v.bottomRows(1);
  if (rows.is_sparse()) by_entries_.emplace(v.topRows(rows.cols()));
  if (rows.leading() > 0) by_tiles_.emplace(v(rows.dense_cols(), Eigen::seqN(0, v.cols())));
}

double RowMultiplier::cost(const DesignRows& rows) {
  return double(rows.leading()) + kGatherCost * (rows.mean_size() - double(rows.leading()));
}

RowMultiplier::Queue::Queue(const RowMultiplier& by)
    : by_(by),
      lines_(kHeight, by.by_tiles_ ? by.by_tiles_->rows() : 0),
      products_(kHeight, by.by_tiles_ ? by.by_tiles_->cols() : 0),
      product_(1, by.bias_.cols()) {}

RowMultiplier::Product RowMultiplier::Queue::gathered(const SparseLine<double>& line) {
  std::copy_n(by_.bias_.at(0, 0), product_.cols(), product_.at(0, 0));
  gather(line, *by_.by_entries_, product_.at(0, 0));
  return {product_.at(0, 0), by_.by_entries_->cols()};
}

void RowMultiplier::Queue::hold(const SparseLine<double>& line, Index tag) {
  if (tags_.empty()) levels_.clear();
  for (Index j = 0; j < lines_.cols(); j += kLanes<double>)
    store(lines_.at(Index(tags_.size()), j), load<Vec<double>>(line.value + j));
  for (Index e = lines_.cols(); e < line.size; ++e)
    levels_.emplace_back(line.index[e], line.value[e]);
  tags_.push_back(tag);
}

void RowMultiplier::Queue::multiply_held() {
  Lookahead none;
  products_.set_zero();
  add_product<false>(lines_, *by_.by_tiles_, {0, Index(tags_.size())}, products_, none.cursor);
}

RowMultiplier::Product RowMultiplier::Queue::held_product(Index i) {
  double* const product = product_.at(0, 0);
  const double *bias = by_.bias_.at(0, 0), *from = products_.at(i, 0);
  const Index k = products_.cols(), stride = products_.stride();
  for (Index j = 0; j < k; j += kLanes<double>, from += stride)
    store(product + j, load<Vec<double>>(from) + load<Vec<double>>(bias + j));
  const Index each = levels_.empty() ? 0 : Index(levels_.size() / tags_.size());
  for (Index e = i * each; e < (i + 1) * each; ++e) {
    const double *row = by_.by_entries_->at(levels_[e].first, 0), value = levels_[e].second;
    for (Index j = 0; j < k; j += kLanes<double>)
      store(product + j, load<Vec<double>>(product + j) + value * load<Vec<double>>(row + j));
  }
  return {product, k};
}

void require_columns(const LinearModel& model, const DataView& x) {
  const Index p = model.coefficients.cols();
  if (x.cols() != p)
    throw InvalidInput(text("X has ", x.cols(), " columns, but the model takes ", p));
}

void require_target(const LinearModel& model, Index target) {
  const Index targets = model.coefficients.rows();
  if (target < 0 || target >= targets)
    throw InvalidInput(text("there is no target ", target, " among ", targets));
}

}  // namespace pcakit
