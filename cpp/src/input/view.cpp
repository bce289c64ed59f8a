#include "pcakit/data.hpp"
#include "runtime/common.hpp"

namespace pcakit {

DataView::DataView(const DenseBlock& block) : DataView(std::vector<DenseBlock>{block}) {}

DataView::DataView(const SparseBlock& block)
    : rows_(block.rows), cols_(block.cols), sparse_(block) {
  if (rows_ < 0 || cols_ < 0) throw InvalidInput("a matrix cannot have a negative size");
}

DataView::DataView(std::vector<DenseBlock> chunks) {
  if (chunks.empty()) return;
  cols_ = chunks.front().cols;
  std::vector<Index> first_rows;
  for (const DenseBlock& chunk : chunks) {
    if (chunk.rows < 0 || chunk.cols < 0)
      throw InvalidInput("a matrix cannot have a negative size");
    if (chunk.cols != cols_) {
      throw InvalidInput(text("chunks have ", cols_, " and ", chunk.cols, " columns"));
    }
    if (chunk.first_level && (chunk.dtype >= DType::f16 || chunk.col_stride != 0 ||
                              *chunk.first_level < 0 || chunk.cols >= Index(1) << 31)) {
      throw InvalidInput("a factor is one column of integers, and its levels count from 0");
    }
    first_rows.push_back(rows_);
    rows_ += chunk.rows;
  }
  if (cols_ > 0) strips_.push_back({0, cols_, std::move(chunks), std::move(first_rows)});
}

DataView& DataView::append(const DataView& right) {
  if (&right == this) return append(DataView(right));
  if (right.sparse_) throw InvalidInput("only the first block of columns may be sparse");
  if (cols_ == 0) rows_ = right.rows_;
  if (right.rows_ != rows_) {
    throw InvalidInput(text("columns have different lengths: ", rows_, " and ", right.rows_));
  }
  for (const Strip& strip : right.strips_) {
    strips_.push_back(strip);
    strips_.back().first_col += cols_;
  }
  cols_ += right.cols_;
  return *this;
}

bool DataView::is_row_major() const {
  Index in_c_order = 0;
  for (const Strip& strip : strips_) {
    const DenseBlock& block = strip.blocks.front();
    if (block.cols > 1 && !block.first_level &&
        std::abs(block.col_stride) <= std::abs(block.row_stride)) {
      in_c_order += block.cols;
    }
  }
  return 2 * in_c_order > cols_;
}

bool DataView::is_float32() const {
  const auto is_narrow = [](DType type) { return type == DType::f32 || type == DType::f16; };
  for (const Strip& strip : strips_) {
    for (const DenseBlock& block : strip.blocks) {
      if (!is_narrow(block.dtype)) return false;
    }
  }
  return !sparse_ || is_narrow(sparse_->dtype);
}

}  // namespace pcakit
