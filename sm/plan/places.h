#pragma once

// Where the drains and disabled ports of an Intent are in a Fabric.

#include <vector>

#include "fabric/tables.h"
#include "sm/intent/intent.h"
#include "sm/intent/order_book.h"
#include "sm/store/ledger.h"

namespace weft::sm {

struct LocatedOrder {
  std::string subject;
  uint64_t version = 0;
  Place place;         ///< As last seen.
  PortRef port;        ///< Null while nothing is there.
  bool moved = false;  ///< Whether `place` is other than the ledger remembers.
};

struct Places {
  std::vector<LocatedOrder> drains, disabled;
  std::vector<LocatedOrder> enabled;  ///< Only those that have not been carried out.
  std::vector<LocatedOrder> quarantined;

  /// The ledger remembers how each place was last seen, so that it is still known after its neighbours are replaced.
  static Places locate(const Intent& intent, const Fabric& fabric, const Ledger& ledger);
  void remember(Ledger& ledger) const;
};

void note_carried_out(Ledger& ledger, const LocatedOrder& order);
/// A peer may have enabled the port by a later order that this manager lacks. This has it carried out once more.
void note_switched_off(OrderBook& book, Ledger& ledger, const LocatedOrder& order);

/// The cables between switches at those places.
std::vector<PortRef> cables_at(const Fabric& fabric, const std::vector<LocatedOrder>& orders);

/// Whether traffic between some hosts crosses the cable, or for port 0 the switch.
bool carries_host_traffic(const Fabric& fabric, const Tables& tables, PortRef place);
/// The names of the switches that do not answer, and so keep their routes whatever is ordered.
std::vector<std::string> silent_switches(const Fabric& fabric);

}  // namespace weft::sm
