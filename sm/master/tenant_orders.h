#pragma once

// A master's orders about tenants, from their arrival to their answer. An order goes to the disk and to every standby
// before it goes to the hardware, so whoever takes over has all that the ports have, and can go on at once.

#include <list>

#include "sm/election/election.h"
#include "sm/model/reporter.h"
#include "sm/program/applied.h"
#include "sm/tenants/decision.h"

namespace weft::sm {

class TenantOrders {
 public:
  TenantOrders(EventLoop& loop, IntentStore& intent, const Survey& survey, const Election& election,
               PendingWork& pending, const Reporter& reporter)
      : loop_(loop),
        intent_(intent),
        survey_(survey),
        election_(election),
        pending_(pending),
        reporter_(reporter),
        names_(intent.tenant_book()),
        patience_(loop) {}
  ~TenantOrders();

  void take(const TenantOrder& order, const std::shared_ptr<const Fabric>& fabric,
            const std::shared_ptr<const Inventory>& inventory, TenantDone done);
  /// Follows each pass that was free to write. It answers the orders that are in the hardware, and fails those for
  /// which nothing more can be done for now.
  void settle(const Applied& applied);

 private:
  struct Waiting {
    TenantDecision decision;
    std::string by;
    TenantDone done;
    uint64_t orders = 0;  ///< As in TenantMark, with this one.
    TimePoint given;
    std::optional<IntentStore::Durability> durability;
    bool standby_lacks_it = false;
    std::vector<std::string> missing{"no pass has written it yet; see `weft status`"};
  };

  std::vector<Guid> standbys() const;
  std::vector<std::string> missing_of(const Waiting& waiting, const Applied& applied) const;
  std::string remarks(const TenantResult& result, const TenantChange& change) const;
  void fail_overdue();
  void answer(Waiting& waiting);

  EventLoop& loop_;
  IntentStore& intent_;
  const Survey& survey_;
  const Election& election_;
  PendingWork& pending_;
  const Reporter& reporter_;
  PortNames names_;
  std::list<std::shared_ptr<Waiting>> waiting_;  // Oldest first.
  Timer patience_;
};

}  // namespace weft::sm
