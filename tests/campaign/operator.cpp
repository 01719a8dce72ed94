#include "campaign/operator.h"

#include <set>

#include "campaign/traffic.h"

namespace weft::testing {
namespace {

constexpr std::array kEngines{"auto", "updn", "acyclic"};
constexpr sm::PKey kExtraPartition = 0x30;
constexpr uint64_t kPhysicallyDisabled = 3;

/// Running jobs are balanced again after a rebalance has been answered, and the moves of ended ones are undone.
std::set<size_t> lids_of_jobs(const Seat& master) {
  std::set<size_t> lids;
  const auto snapshot = master.snapshot();
  for (const auto& job : snapshot->jobs->running) {
    for (const sm::JobPort& port : job->ports) {
      if (const PortRef found = snapshot->fabric->find_port(port.guid))
        lids.insert(raw(snapshot->fabric->port(found).lid));
    }
  }
  if (!snapshot->job_routes) return lids;
  for (const auto& [serial, job] : *snapshot->job_routes) {
    for (const routing::JobMove& move : job->moves) lids.insert(raw(move.lid));
  }
  return lids;
}

bool is_switch_place(PortKey place) { return place.port == PortNumber{0}; }

}  // namespace

Operator::Operator(Site& site, MembershipWitness& memberships, std::string fixed_yaml)
    : site_(site), memberships_(memberships), fixed_yaml_(std::move(fixed_yaml)) {
  for (const IpoibHost& host : site.hosts) tenant_of_.emplace(host.port, kTenants[tenant_of_.size() % kTenants.size()]);
  // With one trunk and no manager's cable, the disabled ports alone never split the fabric.
  may_disable_.push_back(site.pick(site.trunks));
  if (const PortKey cable = site.pick(site.host_cables); !site.has_seat(site.far_end(cable)))
    may_disable_.push_back(cable);
  draw_settings();
  for (Seat& seat : site.seats) {
    seat.write_file(yaml());
    files_[&seat] = version_;
  }
}

void Operator::start(Seat& seat) {
  if (seat.running()) return;
  site_.say("start on " + site_.name(seat.port));
  memberships_.note_file(seat, files_[&seat]);
  unanswered_.erase(&seat);
  seat.start();
}

// Two tenants that must not meet. A third partition, which has the first tenant's hosts, comes and goes.
void Operator::draw_settings() {
  extra_partition_ = site_.chance(50);
  Memberships granted;
  for (const auto& [port, tenant] : tenant_of_) {
    granted[port].insert(tenant | sm::kFullMember);
    if (extra_partition_ && tenant == kTenants[0]) granted[port].insert(kExtraPartition | sm::kFullMember);
  }
  version_ = memberships_.issue(std::move(granted));
}

std::string Operator::yaml() const {
  std::map<sm::PKey, std::vector<std::string>> members;
  for (const auto& [port, tenant] : tenant_of_) members[tenant].push_back(to_string(port.node));
  std::string text = fixed_yaml_ + fmt::format("routing: {{engine: {}}}\n", engine_);
  text += "partitions:\n  default: {limited: [ALL], ipoib: false}\n";
  for (const sm::PKey tenant : kTenants) {
    text += fmt::format("  tenant{0}: {{pkey: {0:#x}, full: [{1}]}}\n", tenant, fmt::join(members[tenant], ", "));
  }
  if (extra_partition_) {
    text += fmt::format("  extra: {{pkey: {:#x}, full: [{}], ipoib: false}}\n", kExtraPartition,
                        fmt::join(members[kTenants[0]], ", "));
  }
  return text;
}

void Operator::edit_and_reload(bool only_master) {
  const Seat* master = site_.master();
  if (only_master && master == nullptr) return;
  // Of two reloads that are taken at the same instant, neither is the later.
  if (site_.rig.loop.now() == thawed_with_reload_) return;
  if (site_.chance(50)) engine_ = site_.pick(kEngines);
  for (uint32_t swaps = site_.draws.below(3); swaps > 0; --swaps) {
    sm::PKey& one = site_.pick(tenant_of_).second;
    std::swap(one, site_.pick(tenant_of_).second);
  }
  draw_settings();
  version_acknowledged_ = false;
  site_.say(
      fmt::format("version {} with {}, in {}", version_, engine_, only_master ? "the master's file" : "all files"));
  for (Seat& seat : site_.seats) {
    if (!only_master || &seat == master) reload(seat, false);
  }
}

void Operator::reconcile() {
  site_.say("the latest file goes to every manager");
  version_acknowledged_ = false;
  // A handover to a manager of higher rank may still be due, and makes an order fail.
  for (int attempt = 0; attempt < 2 && !version_acknowledged_; ++attempt) {
    for (Seat& seat : site_.seats) reload(seat, seat.is_master());
    site_.pass_until([this] { return version_acknowledged_; }, std::chrono::seconds(40));
  }
  if (!version_acknowledged_) site_.accuse("a forced reload on a quiet fabric was not acknowledged");
}

void Operator::reload(Seat& seat, bool force) {
  seat.write_file(yaml());
  files_[&seat] = version_;
  if (!seat.running()) return;
  unanswered_[&seat] = version_;
  const auto on_success = [this, &seat, force, version = version_,
                           before = seat.snapshot()](const std::string& answer) {
    memberships_.note_file(seat, version);
    // What another manager answers is only that it has read its file.
    if (answer.find("The hardware has acknowledged") == std::string::npos) return;
    // Without `force`, a file that is as it was gives no order.
    if (!force && answer.find("Nothing has changed") != std::string::npos) return;
    memberships_.acknowledge(version, seat, before.get());
    if (version != version_) return;
    version_acknowledged_ = true;
    // One that has handed over while it stored the order has no plan left to show. The end of the seed judges that.
    if (!seat.is_master()) return;
    if (const std::string fault = engine_fault(seat); !fault.empty())
      site_.accuse("a reload was acknowledged while " + fault);
  };
  post(seat, "/v1/reload", force ? Seat::Arguments{{"force", "true"}} : Seat::Arguments{}, on_success);
}

// A frozen master takes a reload when it goes on, and cannot tell how long ago the operator asked for it. The same
// holds for a standby that takes over at once, or is handed the subnet for its rank.
void Operator::note_thaw(const Seat& seat) {
  const auto open = unanswered_.find(&seat);
  if (open == unanswered_.end()) return;
  const auto rank = [](const Seat& each) { return std::pair(-each.status().priority, each.status().port.guid); };
  if (!seat.is_master() && site_.master() != nullptr && rank(*site_.master()) < rank(seat)) return;
  thawed_with_reload_ = site_.rig.loop.now();
  if (open->second == version_) return;
  version_ = memberships_.reopen(open->second);
  version_acknowledged_ = false;
}

void Operator::drain_or_undrain() {
  std::vector<PortKey> drained;
  for (const auto& [place, order] : drains_) {
    if (order.standing) drained.push_back(place);
  }
  if (!drained.empty() && site_.chance(50))
    return order_place(drains_, site_.pick(drained), false, "/v1/undrain", "target");
  order_place(drains_, site_.chance(70) ? site_.pick(site_.trunks) : PortKey{site_.any_switch()}, true, "/v1/drain",
              "target");
}

void Operator::disable_or_enable() {
  const PortKey port = site_.pick(may_disable_);
  const bool disable = !disables_[port].standing;
  order_place(disables_, port, disable, disable ? "/v1/port/disable" : "/v1/port/enable", "port");
}

void Operator::order_place(PlaceOrders& orders, PortKey place, bool standing, const std::string& path,
                           const std::string& argument) {
  Seat* master = site_.master();
  if (master == nullptr) return;
  PlaceOrder& order = orders[place];
  const bool only_there = order.only_there && (order.taken_by == nullptr || order.taken_by == master);
  order = {.standing = standing, .taken_by = master, .only_there = only_there, .number = order.number + 1};
  const auto on_success = [this, &order, number = order.number, is_drain = &orders == &drains_, place,
                           master](const std::string&) {
    if (order.number != number) return;
    order.acknowledged = true;
    // The end of the seed judges these.
    if (site_.just_thawed() || (!is_drain && site_.just_rebooted(place.node))) return;
    const std::string fault = !is_drain        ? port_fault(place, order.standing)
                              : order.standing ? traffic_across(site_, place, *master)
                                               : "";
    if (!fault.empty()) site_.accuse("an order was acknowledged while " + fault);
  };
  post(*master, path, {{argument, is_switch_place(place) ? to_string(place.node) : to_string(place)}}, on_success);
}

void Operator::rebalance() {
  rebalanced_.reset();
  Seat* master = site_.master();
  if (master == nullptr) return;
  // The end of a hold changes what is best.
  const auto snapshot = master->snapshot();
  const bool steady = snapshot && std::ranges::none_of(snapshot->flapping, &sm::FlappingLink::held);
  post(*master, "/v1/rebalance", {}, [this, master, steady](const std::string& answer) {
    if (!steady || !master->is_master()) return;
    rebalanced_ = {site_.rig.network.tables(),
                   lids_of_jobs(*master),
                   site_.route_moves,
                   master->status().stats.job_passes,
                   master->snapshot()->job_routes,
                   answer.find("the routes in use stay") != std::string::npos};
  });
}

void Operator::repeat_rebalance() {
  if (!rebalanced_) return;
  const Rebalanced before = *rebalanced_;
  const bool same_jobs = site_.master() != nullptr && site_.master()->snapshot()->job_routes == before.job_routes;
  rebalance();
  site_.pass_until([this] { return rebalanced_.has_value(); }, std::chrono::seconds(10));
  if (!rebalanced_ || site_.route_moves != before.route_moves) return;
  // Jobs choose the detours to their hosts anew, so routes that were better than fresh ones may no longer be.
  if (before.kept_routes && (!same_jobs || rebalanced_->job_passes != before.job_passes)) return;
  const auto same = [&](const TableRow& one, const TableRow& other) {
    if (!one || !other || one->size() != other->size()) return one == other;
    for (size_t lid = 0; lid < one->size(); ++lid) {
      if ((*one)[lid] != (*other)[lid] && !before.of_jobs.contains(lid)) return false;
    }
    return true;
  };
  if (!std::ranges::equal(before.tables.rows, rebalanced_->tables.rows, same)) {
    site_.accuse("a rebalance was acknowledged before its tables were in the hardware");
  }
}

void Operator::hand_over() {
  if (Seat* master = site_.master()) post(*master, "/v1/handover", {});
}

void Operator::post(Seat& seat, const std::string& path, const Seat::Arguments& arguments, OnSuccess on_success) {
  site_.post(seat, path, arguments,
             [this, &seat, is_reload = path == "/v1/reload", on_success = std::move(on_success)](
                 int status, const std::string& body) {
               if (is_reload) unanswered_.erase(&seat);
               if (status == 200 && on_success) on_success(body);
             });
}

// Peers have all met by the end, so even an order that no standby stored at first must have reached every one.
bool Operator::binds(const PlaceOrder& order) const {
  return order.acknowledged && (site_.replicated || (order.only_there && order.taken_by == site_.master()));
}

// A lone manager owes its file to the fabric whatever it has answered, since it goes on trying.
bool Operator::settings_bind() const {
  const Seat& master = *site_.master();
  if (site_.seats.size() == 1) return true;
  const bool waits =
      master.has_alarm(sm::AlarmKind::PolicyDiffers) && master.says_it_lacks(sm::Unapplied::Part::Settings);
  return version_acknowledged_ && !waits && !memberships_.cannot_know(master);
}

std::string Operator::lost_order() {
  const Seat& master = *site_.master();
  const auto piece = site_.rig.piece_with(master.port);
  const auto in_reach = [&](PortKey port) { return piece->find_node(port.node) != kNoNode; };
  for (const auto& [port, order] : disables_) {
    if (!binds(order) || !in_reach(port)) continue;
    if (std::string fault = port_fault(port, order.standing); !fault.empty()) return fault;
  }

  const auto snapshot = master.snapshot();
  const bool all_in_service = site_.all_in_service(master);
  for (const auto& [place, order] : drains_) {
    if (!binds(order) || !in_reach(place)) continue;
    const bool listed = std::ranges::count(snapshot->drained, place) != 0 ||
                        (!is_switch_place(place) && std::ranges::count(snapshot->drained, site_.far_end(place)) != 0);
    if (listed != order.standing && !(listed && site_.may_be_under_work(place)))
      return fmt::format("{} is {} drained", site_.name(place), listed ? "still" : "no longer");
    // With other cables out of service a drained one may be the only way, but then the master must say so.
    const bool confessed = master.says_it_lacks(sm::Unapplied::Part::Place);
    if (!order.standing || (confessed && (!all_in_service || snapshot->drained.size() > 1))) continue;
    if (std::string fault = traffic_across(site_, place, master); !fault.empty()) return fault + ", which is drained";
  }

  if (!settings_bind()) return "";
  const std::string fault = memberships_.difference(*piece);
  // Without peers, only the memberships are promised to outlast a failover to a stale file.
  return fault.empty() && (site_.replicated || files_[&master] == version_) ? engine_fault(master) : fault;
}

std::string Operator::port_fault(PortKey port, bool disabled) const {
  const bool is_off = mad::get(site_.rig.network.port_info(port), IB_PORT_PHYS_STATE_F) == kPhysicallyDisabled;
  return is_off == disabled ? "" : fmt::format("{} is {}disabled", site_.name(port), is_off ? "" : "not ");
}

std::string Operator::engine_fault(const Seat& master) const {
  const auto routes = master.snapshot()->routes;
  if (engine_ == std::string_view("auto") || master.has_alarm(sm::AlarmKind::EngineFallback)) return "";
  return routes && routes->engine == engine_ ? "" : fmt::format("the routes are not those of {}", engine_);
}

}  // namespace weft::testing
