#include "sm/intent/order_book.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "sm/intent/encoding.h"

namespace weft::sm {
namespace {

/// Of what managers only found, the oldest is that of the first master, which the others were to follow.
auto rank_of(const Order& order) {
  const bool given = !order.by.empty();
  const auto time = order.time.time_since_epoch();
  return std::tuple(given, given ? time : -time, order.standing, order.content, order.words, order.by);
}

bool knew_of(const Order& later, const Order& earlier) {
  return later.versions != earlier.versions && std::ranges::all_of(earlier.versions, [&](const auto& entry) {
           const auto own = later.versions.find(entry.first);
           return own != later.versions.end() && own->second >= entry.second;
         });
}

}  // namespace

uint64_t Order::version() const {
  uint64_t total = 0;
  for (const auto& [manager, given] : versions) total += given;
  return total;
}

OrderBook::OrderBook(EventLoop& loop, Ledger& ledger, Guid own_port, EventSink events)
    : loop_(loop), ledger_(ledger), own_port_(own_port), events_(std::move(events)) {
  for (const auto& [subject, text] : encoded()) {
    if (auto order = decode_order(text)) count(subject, orders_[subject] = std::move(*order), 1);
  }
}

const Order* OrderBook::find(const std::string& subject) const {
  const auto found = orders_.find(subject);
  return found == orders_.end() ? nullptr : &found->second;
}

void OrderBook::give(const std::string& subject, Order order, bool unknown_age) {
  order.time = unknown_age ? WallTime() : loop_.wall_time();
  if (const Order* replaced = find(subject)) {
    order.time = std::max(order.time, replaced->time + Duration(1));
    order.versions = replaced->versions;
  }
  ++order.versions[own_port_];
  put(subject, std::move(order));
}

void OrderBook::reaffirm(const std::string& subject) {
  Order order = orders_.at(subject);
  ++order.versions[own_port_];
  put(subject, std::move(order));
}

bool OrderBook::merge(const std::string& subject, std::string_view encoded) {
  const std::optional<Order> theirs = decode_order(encoded);
  if (!theirs) return false;
  const Order* ours = find(subject);
  if (ours == nullptr) return put(subject, *theirs), true;

  const bool theirs_stands = rank_of(*theirs) > rank_of(*ours);
  Order merged = theirs_stands ? *theirs : *ours;
  const Order overruled = theirs_stands ? *ours : *theirs;
  const bool differ = merged.standing != overruled.standing || (merged.standing && merged.content != overruled.content);
  const bool conflict = differ && !overruled.by.empty() && !knew_of(merged, overruled);
  for (const auto& [manager, given] : overruled.versions) {
    merged.versions[manager] = std::max(merged.versions[manager], given);
  }
  if (merged == *ours) return true;
  if (conflict && events_) {
    events_({.time = loop_.wall_time(),
             .severity = Severity::Warning,
             .kind = EventKind::OrderConflict,
             .what = fmt::format("two managers took orders that conflict: {} (by {}), and later {} (by {})",
                                 overruled.words, overruled.by, merged.words, merged.by),
             .action = "the later one stands",
             .by = merged.by});
  }
  put(subject, std::move(merged));
  return true;
}

void OrderBook::put(const std::string& subject, Order order) {
  if (const Order* replaced = find(subject)) count(subject, *replaced, -1);
  count(subject, order, 1);
  ledger_.put(kOrderSection, subject, encode_order(order));
  orders_[subject] = std::move(order);
  for (const Watcher& watcher : watchers_) watcher(subject);
}

void OrderBook::count(const std::string& subject, const Order& order, int sign) {
  revision_ += sign * order.version();
  digest_ ^= digest_of(fmt::format("{} {} {}", subject, order.version(), order.time.time_since_epoch().count()));
}

bool is_own_section(std::string_view section) { return section == kOrderSection || section.starts_with("own_"); }

}  // namespace weft::sm
