#pragma once

// The parts of the service, and how a change goes through them. All of it belongs to the loop's thread.
//
//     file, orders, registrations, sources, peers -> Journal -> Book -> Zoning, Catalog -> Directory -> hosts
//                                                                 `---> Doubts ---------------^

#include <mutex>

#include "discovery/connections.h"
#include "discovery/doubts.h"
#include "discovery/listeners.h"
#include "discovery/service.h"

namespace weft::discovery {

class Core {
 public:
  /// Gives an order's facts and says what they do, or throws Refusal or Failure.
  using Plan = std::function<Facts(std::string& message)>;

  Core(std::shared_ptr<const Settings> settings, const Service::Options& options);
  ~Core() { loop.stop(); }

  void reload(const Reload& reload, const Done& done);
  Preview preview_reload(const Reload& reload, std::shared_ptr<Reachability> fabric);
  void order(Plan plan, Manner manner, const Done& done);
  void resume(const Done& done);
  void set_tenants(ReadTenants tenants, bool leads, const std::vector<std::string>& deleted);
  Preview preview_tenants(const ReadTenants& tenants);
  void hear(PeerNews news);

  StatusReport status() const;
  const std::shared_ptr<const Settings>& settings() const { return file_.settings; }
  /// Null until they have been set.
  const Tenants* tenants();

  // Any thread may call these two.
  void offer_reachability(std::shared_ptr<Reachability> fabric);
  StatusReport recent_status() const;

  Loop loop;
  Journal journal;
  Directory directory;
  Exchange exchange;
  Registry registry;

 private:
  Stats counters_;
  Surroundings surroundings_;

 public:
  Connections connections;

 private:
  void configure(const Reload& reload, Dating dating);
  void take_file(Dating dating);
  Facts facts_of_file(const Reload& reload, Dating dating);
  void note(const FactPointer& replaced, const FactPointer& fact);
  /// Brings all that follows from the book up to date, and tells the hosts.
  void settle();
  void rebuild();
  void record_defaults();
  void note_tenants_seen();
  void follow_tenants();
  /// The tenants that zones follow, and on which `tenants` has the last word.
  std::set<std::string> followed_among(const Tenants& tenants) const;
  void publish();
  void tick();
  std::set<std::string> own_hosts() const;
  /// Here or to a peer.
  std::set<std::string> connected_hosts() const;

  Sources sources_;
  Doubts doubts_;
  Listeners listeners_;
  const size_t descriptors_;
  Reload file_;
  bool serving_ = false;  // It is on, and has read its store.
  bool zoning_stale_ = true, catalog_stale_ = true, file_stale_ = true, tenants_stale_ = false;
  std::vector<std::string> withheld_;
  std::string file_differs_;
  ReadTenants read_tenants_;
  std::optional<Tenants> tenants_;  // What that gives, once it has been asked.
  std::set<std::string> tenants_seen_;
  bool leads_ = false;

  mutable std::mutex mutex_;  // Guards only offered_ and recent_.
  std::optional<std::shared_ptr<Reachability>> offered_;
  StatusReport recent_;
};

}  // namespace weft::discovery
