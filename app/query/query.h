#pragma once

#include <string_view>

#include "app/arguments.h"
#include "app/json.h"

namespace weft::sm {
struct Snapshot;
}

namespace weft::app {

/// A question about a fabric, written once. Api::serve() answers it in the daemon, off the event loop, and
/// Invocation::ask() either asks the daemon or answers it on `--fabric FILE`.
///
/// A file's snapshot has `fabric` (with LIDs made up where the file has none), `problem`, and `routing` as `--config`
/// gives it. It has `tables`, `routes` and `policy` only for a query that needs routes, and never `attributes`.
struct Query {
  std::string_view path;  ///< "/v1/nodes"
  Json (*answer)(const sm::Snapshot& snapshot, const Arguments& arguments);
  bool needs_routes = false;
};

}  // namespace weft::app
