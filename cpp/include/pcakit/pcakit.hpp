// The whole C++ interface. docs/cpp.md is its guide.
#pragma once

#include "pcakit/archive.hpp"
#include "pcakit/errors.hpp"
#include "pcakit/gaps.hpp"
#include "pcakit/inference.hpp"
#include "pcakit/least_squares.hpp"
#include "pcakit/leave_one_out.hpp"
#include "pcakit/moments.hpp"
#include "pcakit/parts.hpp"
#include "pcakit/pca.hpp"
#include "pcakit/pls.hpp"
