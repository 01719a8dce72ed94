#pragma once

#include <set>
#include <string>
#include <vector>

#include "fabric/types.h"

namespace weft {

/// Picks ports by shell pattern on the node's description ("gpu* mlx5_0"), or by node or port GUID.
struct Selector {
  std::vector<std::string> patterns;
  std::set<Guid> guids;

  bool empty() const { return patterns.empty() && guids.empty(); }
  bool matches(const std::string& description, Guid node, Guid port) const;
  bool operator==(const Selector&) const = default;
};

enum class Role : uint8_t { Compute, Storage, Management };

std::string_view to_string(Role role);

struct Roles {
  Selector compute;  ///< If given, a host that no selector matches is a management host; otherwise it computes.
  Selector storage;
  Selector management;

  Role of(const std::string& description, Guid node, Guid port) const;
  bool operator==(const Roles&) const = default;
};

}  // namespace weft
