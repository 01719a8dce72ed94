#pragma once

// What taking switches or servers out of service would cost, and what can be drained first.

#include "sm/inventory/stocktaking.h"

namespace weft::diagnosis {

/// Other maintenance, drains, holds and whatever is missing count as lost already.
struct Outage {
  /// The least share of its uplinks' bandwidth that a switch next to the work keeps; none if no switch loses any.
  std::optional<double> uplinks_left;
  std::string weakest_switch;
  /// The share of all hosts' ports that stays in service; none if the work takes none that is there.
  std::optional<double> host_ports_left;
  std::vector<std::string> cut_off;   ///< Hosts that keep no rail.
  std::vector<std::string> weakened;  ///< Hosts that keep some.
  bool cuts_off_manager = false;
  /// By switch. A leaf that carries only its own hosts' traffic has none.
  std::map<NodeIndex, std::vector<sm::Place>> drains;
  /// Switches without hosts that are not drained, since they are some host's only way.
  std::set<NodeIndex> indispensable;
};

/// `nodes` are the switches and adapters, in the inventory.
Outage weigh_outage(const sm::Stocktaking& stock, const std::vector<NodeIndex>& nodes);

}  // namespace weft::diagnosis
