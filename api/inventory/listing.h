#pragma once

// The reply of /v1/inventory.

#include "api/core/common.h"
#include "api/core/route.h"
#include "sm/inventory/stocktaking.h"

namespace weft::api {

struct InventoryEnd {
  std::string node;
  std::optional<Guid> guid;  ///< Null for a node that is planned and has never been seen.
  int port = 0;
};
BOOST_DESCRIBE_STRUCT(InventoryEnd, (), (node, guid, port))

struct InventoryNode {
  std::string name;
  std::optional<Guid> guid;
  std::string kind;
  std::optional<std::string> server;
  sm::Presence state{};
  std::optional<std::string> cause;  ///< The switch whose absence accounts for this one's.
  std::vector<Guid> replaced;        ///< The nodes that had its place.
};
BOOST_DESCRIBE_STRUCT(InventoryNode, (), (name, guid, kind, server, state, cause, replaced))

struct InventoryServer {
  std::string name;
  size_t rails = 0, rails_present = 0;
};
BOOST_DESCRIBE_STRUCT(InventoryServer, (), (name, rails, rails_present))

struct InventoryCable {
  InventoryEnd a, b;  ///< `a` is on a switch, if either is.
  sm::Presence state{};
  std::optional<std::string> cause;
  bool planned = false;
};
BOOST_DESCRIBE_STRUCT(InventoryCable, (), (a, b, state, cause, planned))

struct InventoryReport {
  std::vector<InventoryNode> nodes;
  std::vector<InventoryServer> servers;
  std::vector<InventoryCable> cables;
  bool standby_view = false;  ///< The states come from a standby's view, which may be minutes old.
};
BOOST_DESCRIBE_STRUCT(InventoryReport, (), (nodes, servers, cables, standby_view))

std::string list_inventory(const sm::Snapshot& snapshot, const Arguments& arguments);

}  // namespace weft::api
