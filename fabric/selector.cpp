#include "fabric/selector.h"

#include <fnmatch.h>

#include <algorithm>

namespace weft {

bool Selector::matches(const std::string& description, Guid node, Guid port) const {
  return guids.contains(node) || guids.contains(port) || std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), description.c_str(), 0) == 0;
         });
}

std::string_view to_string(Role role) {
  return role == Role::Storage ? "storage" : role == Role::Management ? "management" : "compute";
}

Role Roles::of(const std::string& description, Guid node, Guid port) const {
  if (storage.matches(description, node, port)) return Role::Storage;
  if (management.matches(description, node, port)) return Role::Management;
  return compute.empty() || compute.matches(description, node, port) ? Role::Compute : Role::Management;
}

}  // namespace weft
