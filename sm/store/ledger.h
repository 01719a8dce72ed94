#pragma once

// The manager's memory: text values under keys in named sections. Each section's owner encodes its own values.
// Reads and changes are immediate and in memory; a store writes them behind, off the event loop.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/event_loop.h"

namespace weft::sm {

using LedgerSection = std::map<std::string, std::string, std::less<>>;
using LedgerContents = std::map<std::string, LedgerSection, std::less<>>;

struct LedgerChange {
  std::string section;
  std::string key;
  std::optional<std::string> value;  ///< None erases.
};

/// Durable storage. Calls come from any thread, one at a time. Failures are thrown as Error.
class LedgerStore {
 public:
  virtual ~LedgerStore() = default;
  virtual LedgerContents load() = 0;
  /// All or nothing, and on the disk when it returns.
  virtual void write(const std::vector<LedgerChange>& changes) = 0;
};

class Ledger {
 public:
  /// A null store keeps everything in memory.
  Ledger(EventLoop& loop, std::shared_ptr<LedgerStore> store);
  ~Ledger();

  const LedgerContents& contents() const;
  const LedgerSection& section(std::string_view name) const;
  /// Does nothing if the value is already there. Changes are written soon without being asked.
  void put(const std::string& section, const std::string& key, std::string value);
  void erase(const std::string& section, const std::string& key);

  /// Calls back, from the loop, once every change made so far is stored (true) or a write has failed (false).
  /// Failed changes stay in memory and are tried again.
  void flush(std::function<void(bool stored)> done);
  /// Why the last write failed; empty while all is well.
  const std::string& failure() const;
  /// Tells one watcher, or none, when failure() changes, before any flush is answered.
  void watch_failure(std::function<void()> watcher);

  /// Tells of each change as it is made, for replication.
  void watch(std::function<void(const LedgerChange&)> watcher);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace weft::sm
