// The loop that tries the routes of a plan.
#pragma once

#include "pca/routes/routes.hpp"

namespace pcakit {

/// The `count` leading eigenpairs, by the first of `routes` that keeps the promise, if any does.
std::optional<Decomposition> try_routes(Covariance& c, Index count,
                                        const std::vector<Route>& routes);

/// The same by make_plan()'s routes. A later call reuses whatever this one formed.
Decomposition solve_eigenpairs(Covariance& c, Index count);

}  // namespace pcakit
