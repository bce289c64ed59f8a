// Which routes to try, and in which order.
#pragma once

#include <vector>

#include "pca/costs.hpp"

namespace pcakit {

/// Each is the function of the same name in pca/routes.
enum class Route { int16_sketch, iterate_on_data, iterate_on_matrix, dense, second_pass, qr };

struct Plan {
  Precision precision;        ///< To start with. A route may ask for doubles.
  std::vector<Route> routes;  ///< The cheapest first. The first pass prepares what that one needs.
};

/// A pure function. Every route keeps the promise or gives way, so a poor plan costs only time.
Plan make_plan(const Shape& shape, const Request& request);

}  // namespace pcakit
