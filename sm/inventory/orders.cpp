#include "sm/inventory/orders.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/stored_json.h"
#include "sm/intent/encoding.h"
#include "sm/intent/intent.h"
#include "sm/inventory/draft.h"
#include "sm/inventory/records.h"

namespace weft::sm {
namespace {

struct StoredWindow {
  std::string name, reason;
  bool is_switch = false;
  std::vector<Guid> nodes;
  int64_t length_ns = kUsualMaintenance.count();
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(StoredWindow, name, reason, is_switch, nodes, length_ns)

std::vector<std::string> standing_subjects(const OrderBook& book, std::string_view prefix) {
  std::vector<std::string> subjects;
  const auto& orders = book.orders();
  for (auto at = orders.lower_bound(std::string(prefix)); at != orders.end() && at->first.starts_with(prefix); ++at) {
    if (at->second.standing) subjects.push_back(at->first);
  }
  return subjects;
}

void withdraw_order(OrderBook& book, const std::string& subject, const std::string& by) {
  const Order* order = book.find(subject);
  if (order == nullptr || !order->standing) return;
  book.give(subject, {.standing = false, .words = "the end of: " + order->words, .by = by});
}

std::string retire_subject(PortKey what) { return std::string(kRetireSubject) + to_string(what); }
std::string drains_of(const MaintenanceWindow& window) { return fmt::format("{}{} ", kDrainSubject, window.subject); }

}  // namespace

PortKey short_server_key(std::string_view server) { return {placeholder_guid(fmt::format("the rails of {}", server))}; }

std::set<PortKey> retirements_in(const OrderBook& book) {
  std::set<PortKey> retired;
  for (const std::string& subject : standing_subjects(book, kRetireSubject)) {
    if (const auto key = parse_port_key(std::string_view(subject).substr(kRetireSubject.size()))) retired.insert(*key);
  }
  return retired;
}

void order_retirement(OrderBook& book, PortKey what, const std::string& name, const std::string& by) {
  book.give(retire_subject(what), {.words = "retire " + name, .by = by});
}

void withdraw_retirement(OrderBook& book, PortKey what, const std::string& by) {
  withdraw_order(book, retire_subject(what), by);
}

std::string encode_cabling_plan(const Inventory& plan) {
  std::string text;
  for (const auto& [key, record] : encode_inventory(plan)) text += record;
  return text;
}

MaintenanceWindows windows_in(const OrderBook& book, const Inventory& inventory, WallTime now) {
  MaintenanceWindows windows;
  const std::vector<std::string> subjects = standing_subjects(book, kMaintenanceSubject);
  if (subjects.empty()) return windows;
  const std::map<Guid, Guid> successors = inventory.successors();
  for (const std::string& subject : subjects) {
    const Order& order = *book.find(subject);
    const auto stored = stored_value<StoredWindow>(order.content);
    if (!stored) continue;
    MaintenanceWindow window{subject,       printable(stored->name),   stored->is_switch,
                             stored->nodes, printable(stored->reason), order.by,
                             order.time};
    window.length = std::clamp(Duration(stored->length_ns), Duration{}, kLongestMaintenance);
    window.overdue = now >= window.due();
    for (const Guid guid : stored->nodes) {
      if (const auto spare = successors.find(guid); spare != successors.end()) window.nodes.push_back(spare->second);
    }
    windows.nodes.insert(window.nodes.begin(), window.nodes.end());
    windows.all.push_back(std::move(window));
  }
  return windows;
}

std::vector<std::string> open_window(OrderBook& book, const MaintenanceWindow& window,
                                     const std::vector<Place>& drains) {
  const nlohmann::json stored =
      StoredWindow{window.name, window.reason, window.is_switch, window.nodes, window.length.count()};
  book.give(window.subject, {.words = "maintenance on " + window.name, .by = window.by, .content = stored.dump()});
  std::vector<std::string> subjects;
  for (const Place& place : drains) {
    subjects.push_back(drains_of(window) + std::to_string(raw(place.port.port)));
    book.give(subjects.back(), {.words = "drain " + place.words(), .by = window.by, .content = encode_place(place)});
  }
  return subjects;
}

void close_window(OrderBook& book, const MaintenanceWindow& window, const std::string& by) {
  for (const std::string& subject : standing_subjects(book, drains_of(window))) withdraw_order(book, subject, by);
  withdraw_order(book, window.subject, by);
}

}  // namespace weft::sm
