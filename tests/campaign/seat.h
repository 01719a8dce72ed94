#pragma once

// A host that runs weftd: the whole daemon with its configuration file and its databases, driven through its API.
// It has no threads and opens no sockets.

#include <filesystem>
#include <memory>

#include "discovery/listen.h"
#include "http/http.h"
#include "sim/network.h"
#include "sm/manager.h"
#include "sm/replication/virtual_lan.h"

namespace weft::testing {

class Seat {
 public:
  using Arguments = http::Arguments;
  /// Is told of each of this manager's own events, as its kind and in words.
  using Listener = std::function<void(const std::string& kind, const std::string& words)>;
  using Answer = std::function<void(int status, const std::string& body)>;
  using Accept = std::function<void(std::shared_ptr<discovery::Link>)>;

  /// Only a seat with a `lan` may have peers.
  Seat(EventLoop& loop, sim::Network& network, PortKey at, uint32_t priority, Listener listener,
       VirtualLan* lan = nullptr);
  ~Seat();

  /// Writes the configuration file. The file `secret` lies beside it.
  void write_file(const std::string& yaml);
  void start();
  /// As SIGTERM does. The daemon runs on until it has handed over.
  void stop();
  void crash();
  /// As SIGSTOP and SIGCONT do. The port goes on saying that it has a manager.
  void freeze();
  void thaw();
  /// There is no answer if the daemon ends first.
  void post(const std::string& path, const Arguments& arguments, Answer answer, std::string body = "");
  void get(const std::string& path, const Arguments& arguments, Answer answer) const;
  /// As a job of the daemon's, if it still runs by then.
  void run(EventLoop::Job job) const;

  bool running() const { return process_ != nullptr; }
  bool frozen() const;
  bool is_master() const;
  sm::LedgerContents stored_ledger() const;
  // These are only for while it runs.
  sm::Status status() const;
  bool has_alarm(sm::AlarmKind kind) const;
  bool keeps_memberships() const;
  bool says_it_lacks(sm::Unapplied::Part part) const;
  std::shared_ptr<const sm::Snapshot> snapshot() const;
  /// Asks as `weft peers` does. The answer comes from the loop.
  void ask_whether_in_sync(const std::function<void(bool)>& answer) const;

  // These take effect at the next start.
  bool polls_counters = false, records_history = false;
  /// Is called once discovery takes connections.
  std::function<void(const Accept&)> on_listening;

  const PortKey port;
  const std::string host;  ///< Its name among peers.

 private:
  struct Process;

  void hand_in(http::Request request, Answer answer) const;
  void send(http::Request request, Answer answer) const;
  std::shared_ptr<discovery::Listener> listen(EventLoop& loop, const discovery::Address& address, Accept accept) const;

  EventLoop& loop_;
  sim::Network& network_;
  VirtualLan* lan_;
  Listener listener_;
  std::filesystem::path folder_;
  http::Arguments options_;
  Timer exit_;
  std::unique_ptr<Process> process_;
};

}  // namespace weft::testing
