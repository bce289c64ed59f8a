// The squared lengths of rows in the orthonormal basis of a design.
#pragma once

#include "regression/design_rows.hpp"

namespace pcakit {

/// Finds w·‖[line | 1]·V‖² for the V of DesignRows::to_basis(). Threads may share it.
class Leverage {
 public:
  Leverage(const DesignRows& rows, const ColMatrix& to_basis);

  /// The cost of one row.
  double cost() const { return cost_; }

  /// One thread's work. Each result has been written when flush() returns.
  class Writer {
   public:
    Writer(const Leverage& leverage, double* results)
        : leverage_(leverage), queue_(leverage.multiplier_), write_{results} {}

    void push(const SparseLine<double>& line, Index row, double weight) {
      write_.results[row] = weight;
      if (!leverage_.from_entries(line, write_.results[row])) queue_.push(line, row, write_);
    }
    void flush() { queue_.flush(write_); }

   private:
    struct Write {
      void operator()(Index row, const RowMultiplier::Product& q) const {
        results[row] *= q.square().sum();
      }
      double* results;
    };

    const Leverage& leverage_;
    RowMultiplier::Queue queue_;
    Write write_;
  };

 private:
  /// Multiplies `weight` by the quadratic form of the row's entries, unless that would be slower or
  /// lose digits. Returns whether it did.
  bool from_entries(const SparseLine<double>& line, double& weight) const;

  RowMultiplier multiplier_;
  ColMatrix form_;  // V·Vᵀ, if the rows are sparse and many enough to repay it
  Array lengths_;   // of V's rows
  Index most_entries_ = -1;
  double cost_;
};

/// How far from 1 a leverage may be, and still count as 1.
double leverage_tolerance(const LinearModel& model);

}  // namespace pcakit
