#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>

#include "discovery/listen.h"
#include "discovery/outcome.h"
#include "discovery/peer_channel.h"
#include "discovery/reachability.h"
#include "discovery/report.h"

namespace weft {
class ThreadlessLoop;
}

namespace weft::discovery {

class Core;

struct ZoneOrder {
  enum class Verb : uint8_t { Create, Add, Remove, Delete };

  Verb verb = Verb::Create;
  Zone zone;  ///< Its name, and the members that the order is about.
};

/// How an order is to be taken.
struct Manner {
  bool dry_run = false;  ///< Only say what it would do.
  bool force = false;    ///< Carry it out in spite of an objection.
};

/// A configuration file as it has been read again. Whatever it takes from hosts has been asked for.
struct Reload {
  std::shared_ptr<const Settings> settings;
  std::vector<std::string> peers;
  bool force = false;  ///< A first zone that is still undecided is to be enforced.
  bool whole = false;  ///< The file is the whole truth, whatever the peers' files have said.
};

/// Gives the tenants as they were at one moment. It is called on the service's thread, and only if a zone needs them.
using ReadTenants = std::function<Tenants()>;

/// An order that has an objection, and was not forced.
class Objection : public Failure {
 public:
  using Failure::Failure;
};

/// The NVMe over Fabrics discovery controller. It runs on threads of its own; any other thread may call it. It is off
/// while it has no address to listen on.
class Service {
 public:
  struct Options {
    std::filesystem::path store;  ///< If empty, nothing outlives the object.
    std::string version;
    /// The file descriptors that connections may use up between them.
    size_t descriptors = 512;
    std::function<std::chrono::steady_clock::time_point()> clock = std::chrono::steady_clock::now;
    /// How often, in real time, `clock` is checked for timeouts.
    std::chrono::milliseconds tick{500};
    /// How long a host's read waits for a log that is withheld.
    std::chrono::seconds patience{3};
    std::vector<std::string> peers;
    PeerChannel channel;
    /// For a run in virtual time, these take the place of the threads and the clock, and of the sockets.
    ThreadlessLoop* stand_in = nullptr;
    Listen listen;
  };

  /// Listens before it returns. Throws Failure if the store has a newer format.
  Service(std::shared_ptr<const Settings> settings, const Options& options);
  ~Service();

  // These return at once. A callback is made on the service's thread.
  void reload(Reload reload, Done done = {});
  /// `fabric` is that under the new file, or null if it stays as it is.
  void preview(Reload reload, std::shared_ptr<Reachability> fabric, std::function<void(Preview)> done);
  /// Null if nothing is known. If several arrive while the service is busy, only the last is used.
  void set_reachability(std::shared_ptr<Reachability> fabric);
  /// Of peers that are in touch, only the one that `leads` changes what the others have heard. A tenant that is
  /// absent keeps its members, unless it has been there before or is named as `deleted`, now or earlier.
  void set_tenants(ReadTenants tenants, bool leads, std::vector<std::string> deleted = {});
  /// What the zones would take from hosts if the tenants were these.
  void preview(ReadTenants tenants, std::function<void(Preview)> done);
  void hear(PeerNews news);
  /// As of the last tick.
  StatusReport recent_status() const;

  // These wait for the service's thread, and do their own work on the caller's.
  StatusReport status() const;
  std::vector<EntryReport> entries() const;
  std::vector<HostReport> hosts() const;
  ZoneReports zones() const;
  Explanation explain(const std::string& host_nqn) const;

  // These wait for the disk and for a peer too. They throw Failure, or Objection.
  Outcome add(const std::vector<Entry>& entries, Manner manner = {});
  /// Removes the stored entries and host registrations of `nqn` whose address `selects` picks.
  Outcome remove(const std::string& nqn, const std::function<bool(const Address&)>& selects, Manner manner = {});
  Outcome change_zone(const ZoneOrder& order, Manner manner = {});
  /// Takes what is known for the whole log, and serves it.
  Outcome resume();

 private:
  std::unique_ptr<Core> core_;
};

}  // namespace weft::discovery
