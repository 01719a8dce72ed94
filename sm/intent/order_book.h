#pragma once

// The operators' orders, one for each subject, as the ledger stores them and peers exchange them. A withdrawn order
// stays, so that a manager which has missed the withdrawal cannot bring it back. Merging is commutative and
// idempotent, so managers that have exchanged their books agree, whichever of them is master.
//
// Of two orders on one subject the later stands. An order is always dated after the one that it replaces, so clocks
// decide only between orders whose managers knew nothing of each other. Their versions tell such a conflict.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabric/types.h"
#include "sm/model/event.h"
#include "sm/store/ledger.h"

namespace weft::sm {

constexpr const char* kOrderSection = "orders";

struct Order {
  bool standing = true;  ///< False once it is withdrawn.
  std::string words;     ///< What was ordered, for events. Never a secret.
  std::string by;        ///< Who gave it. Empty if a manager only wrote down what it found, which yields to any order.
  std::string content;
  WallTime time;
  std::map<Guid, uint64_t> versions;  ///< How many orders on this subject each manager's port has given.

  uint64_t version() const;
  bool operator==(const Order&) const = default;
};

/// The managers that keep copies of the book.
class Replicas {
 public:
  virtual ~Replicas() = default;
  /// The highest revision that some peer has stored.
  virtual uint64_t replicated_revision() const = 0;
  /// Calls back once, from the loop: true when a peer has stored the book as it is now, false if none does soon.
  virtual void replicate(std::function<void(bool)> done) = 0;
  /// Whether orders are being exchanged with the manager on that port.
  virtual bool reaches(Guid port) const = 0;
  /// As replicate(), but true only when each of these managers has stored the book.
  virtual void replicate_to_all(std::vector<Guid> ports, std::function<void(bool)> done) = 0;
};

class OrderBook {
 public:
  /// Is told of each subject whose order has changed.
  using Watcher = std::function<void(const std::string& subject)>;

  /// `own_port` names this manager in the versions.
  OrderBook(EventLoop& loop, Ledger& ledger, Guid own_port, EventSink events);

  const std::map<std::string, Order>& orders() const { return orders_; }
  const Order* find(const std::string& subject) const;
  /// How many orders have ever been given, on any manager, as far as this one knows.
  uint64_t revision() const { return revision_; }
  /// Equal on two managers whose books are.
  uint64_t digest() const { return digest_; }

  /// Fills in the order's time and versions. An order of `unknown_age` is dated just after the one that it replaces,
  /// so that it yields to any which another manager has taken since that one.
  void give(const std::string& subject, Order order, bool unknown_age = false);
  /// Raises the order's version and leaves its date, so that whichever order stands after a merge is news again.
  void reaffirm(const std::string& subject);
  /// By subject, as merge() takes them.
  const LedgerSection& encoded() const { return ledger_.section(kOrderSection); }
  /// Takes in a peer's order. False if it makes no sense.
  bool merge(const std::string& subject, std::string_view encoded);
  void watch(Watcher watcher) { watchers_.push_back(std::move(watcher)); }

 private:
  void put(const std::string& subject, Order order);
  void count(const std::string& subject, const Order& order, int sign);

  EventLoop& loop_;
  Ledger& ledger_;
  Guid own_port_;
  EventSink events_;
  std::map<std::string, Order> orders_;
  uint64_t revision_ = 0;
  uint64_t digest_ = 0;
  std::vector<Watcher> watchers_;
};

/// Whether a ledger's section is the manager's own, so that no copy of the master's ledger may carry or replace it.
/// The orders are such a section, since they are merged instead.
bool is_own_section(std::string_view section);

}  // namespace weft::sm
