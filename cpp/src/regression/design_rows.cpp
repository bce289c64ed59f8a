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
  for (const DataView::Strip* factor : split_.factors) {
    std::vector<Slot>& shifted = shifted_levels_.emplace_back();
    for (Index j = 0; j < factor->cols; ++j) {
      if (shifting_.shift[factor->first_col + j] != 0) shifted.push_back(Slot(j));
    }
  }
}

ColMatrix DesignRows::multiplier(const MatrixRef& matrix, const Array& bias) const {
  ColMatrix v(cols() + 1, matrix.cols());
  for (Index j = 0; j < v.cols(); ++j) {
    v.col(j).head(cols()) = matrix.col(j).array() / scale();
    v(cols(), j) = bias[j] - matrix.col(j).dot(offset_.matrix());
  }
  return v;
}

ColMatrix DesignRows::to_basis(const LinearModel& model) const {
  const Matrix& inverse = model.design.inverse_root;
  ColMatrix v = ColMatrix::Zero(cols() + 1, 1 + inverse.cols());
  v(cols(), 0) = constant_entry(model);
  v.rightCols(inverse.cols()) =
      multiplier(reordered<ColMatrix>(inverse), Array::Zero(inverse.cols()));
  return v;
}

DesignRows::Cursor::Cursor(const DesignRows& rows, bool in_order)
    : rows_(rows),
      line_(round_up(rows.cols(), kLanes<double>)),
      height_(rows.dense_ && in_order ? rows.dense_->rows_in_cache(rows.dense_data_.cols(), 1) : 0),
      tile_(height_, height_ > 0 ? rows.dense_data_.cols() : 0),
      slots_(rows.split_.factors.size() * std::max<Index>(height_, 1)) {
  if (rows.sparse_) return;
  const std::vector<Index>& dense_cols = rows.split_.dense_cols;
  std::copy(dense_cols.begin(), dense_cols.end(), line_.index_buffer.begin());
  line_.index = line_.index_buffer.data(), line_.value = line_.value_buffer.data();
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
  const Index first = line_.size = rows_.dense_data_.cols();
  hold(row);
  add_levels(row);
  levels_.index = line_.index + first, levels_.value = line_.value + first;
  levels_.size = line_.size - first;
  return levels_;
}

void DesignRows::Cursor::read_dense(Index row) {
  double* values = line_.value_buffer.data();
  const Range cols{0, line_.size = rows_.dense_data_.cols()};
  if (row < held_.begin || row >= held_.end) hold(row);
  if (height_ == 0) {
    rows_.dense_data_.for_each_dense(
        row, cols, [&](Index j, auto x) { values[j] = rows_.dense_shifting_(j, x); });
  } else {
    for (Index j = 0; j < cols.end; j += kLanes<double>) {
      lookahead_.cursor.step();
      store(values + j, load<Vec<double>>(tile_.at(row - held_.begin, j)));
    }
  }
  add_levels(row);
}

void DesignRows::Cursor::add_levels(Index row) {
  const Standardisation& s = rows_.shifting_;
  for (std::size_t f = 0; f < rows_.split_.factors.size(); ++f) {
    const DataView::Strip& factor = *rows_.split_.factors[f];
    const Slot slot = slots_[f * held_.size() + row - held_.begin],
               gap = gap_slot(factor.blocks[0]);
    const auto add = [&](Slot level) {
      const Index j = factor.first_col + level;
      line_.index_buffer[line_.size] = std::uint32_t(j);
      line_.value_buffer[line_.size++] = s(j, indicator(slot, level, gap));
    };
    const Slot own = slot == gap ? 0 : slot;
    if (own < factor.cols && s.shift[factor.first_col + own] == 0) add(own);
    for (const Slot level : rows_.shifted_levels_[f]) add(level);
  }
}

RowMultiplier::RowMultiplier(const DesignRows& rows, const ColMatrix& v)
    : bias_(1, round_up(v.cols(), 4 * kLanes<double>)) {
  bias_.values().leftCols(v.cols()) = v.bottomRows(1);
  if (rows.is_sparse()) {
    by_entries_.emplace(v.topRows(rows.cols()));
  } else {
    by_tiles_.emplace(v.topRows(rows.cols()));
  }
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
  for (Index j = 0; j < line.size; j += kLanes<double>)
    store(lines_.at(Index(tags_.size()), j), load<Vec<double>>(line.value + j));
  tags_.push_back(tag);
}

void RowMultiplier::Queue::multiply_held() {
  Lookahead none;
  products_.set_zero();
  add_product<false>(lines_, *by_.by_tiles_, {0, Index(tags_.size())}, products_, none.cursor);
}

RowMultiplier::Product RowMultiplier::Queue::held_product(Index i) {
  for (Index j = 0; j < products_.cols(); j += kLanes<double>) {
    store(product_.at(0, j),
          load<Vec<double>>(products_.at(i, j)) + load<Vec<double>>(by_.bias_.at(0, j)));
  }
  return {product_.at(0, 0), products_.cols()};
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
