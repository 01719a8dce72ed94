#include "campaign/membership_witness.h"

#include "sm/intent/encoding.h"

namespace weft::testing {
namespace {

/// When the subnet's settings on the manager's disk were ordered.
WallTime time_of_stored_settings(const Seat& seat) {
  const auto order = sm::decode_order(seat.stored_ledger()[sm::kOrderSection]["settings"]);
  return order && !order->by.empty() ? order->time : WallTime();
}

/// Whether the Set writes the key or activates its port, and does not merely find a port that has had it all along.
bool puts_to_use(const sim::AppliedSet& set, uint16_t key) {
  if (set.attribute == mad::attribute::kPortInfo) return mad::get(set.data, IB_PORT_STATE_F) == raw(PortState::Active);
  for (size_t at = 0; at < set.data.size(); at += 2) {
    if ((set.data[at] << 8 | set.data[at + 1]) == key) return true;
  }
  return false;
}

}  // namespace

size_t MembershipWitness::issue(Memberships memberships) {
  versions_.push_back(std::move(memberships));
  return versions_.size() - 1;
}

size_t MembershipWitness::reopen(size_t version) {
  Memberships latest = versions_.back();
  issue(versions_[version]);
  return issue(std::move(latest));
}

void MembershipWitness::acknowledge(size_t version, const Seat& master, const sm::Snapshot* when_ordered) {
  if (version < acknowledged_) return;
  acknowledged_ = version;
  acknowledged_by_ = &master;
  if (site_.replicated) ordered_at_ = time_of_stored_settings(master);

  // A piece of the fabric may join while the answer waits for the disk or for a peer.
  const auto known = master.snapshot()->fabric;
  for (const IpoibHost& host : site_.hosts) {
    if (!is_active_in(*known, host.port)) continue;
    if (when_ordered != nullptr && !is_active_in(*when_ordered->fabric, host.port)) continue;
    complied_[host.port] = version;
    if (const uint16_t key = stray_key(host.port, version)) {
      site_.accuse(fmt::format("a reload was acknowledged while {} had P_Key {:#06x}", site_.name(host.port), key));
    }
    if (const std::string fault = version + 1 == versions_.size() ? difference_at(host.port) : ""; !fault.empty()) {
      site_.accuse("a reload was acknowledged while " + fault);
    }
  }

  traces_.acknowledge(*known);
}

void MembershipWitness::note_term(const Seat& seat) {
  if (acknowledged_by_ == &seat) acknowledged_by_ = nullptr;
  traces_.note_term(seat);
}

bool MembershipWitness::cannot_know(const Seat& seat) const {
  if (!traces_.blind(seat)) return false;
  return site_.replicated ? time_of_stored_settings(seat) < ordered_at_ : files_.at(&seat) < acknowledged_;
}

void MembershipWitness::judge(const sim::AppliedSet& set) {
  const bool port_info = set.attribute == mad::attribute::kPortInfo;
  if (!port_info && set.attribute != mad::attribute::kPKeyTable) return;
  const Seat& sender = *std::ranges::find(site_.seats, set.sender, &Seat::port);
  traces_.note_set(set, sender);
  if (versions_.back().contains(set.target) && site_.rig.state(set.target) == PortState::Active) {
    judge_port(set, sender);
  }
}

void MembershipWitness::judge_port(const sim::AppliedSet& set, const Seat& sender) {
  const PortKey port = set.target;
  const std::string name = site_.name(port);
  if (!site_.has_seat(port) &&
      std::ranges::count(site_.rig.network.pkeys(port), sm::kDefaultPartition | sm::kFullMember) != 0) {
    site_.accuse(name + " is Active as a full member of the default partition");
  }
  const uint16_t revoked = stray_key(port, acknowledged_);
  if (revoked == 0) {
    complied_[port] = acknowledged_;
  } else if (const uint16_t key = stray_key(port, 0)) {
    site_.accuse(fmt::format("{} is Active with P_Key {:#06x}, which it was never given", name, key));
  } else if ((&sender == acknowledged_by_ && puts_to_use(set, revoked) && !sender.keeps_memberships()) ||
             stray_key(port, complied_[port]) != 0) {
    if (!cannot_know(sender)) {
      return site_.accuse(fmt::format("{} is Active with P_Key {:#06x}, which was revoked", name, revoked));
    }
    site_.say(fmt::format("{} has P_Key {:#06x} again, from a master that cannot know", name, revoked));
    complied_[port] = 0;
    excused_ = true;
  }
}

std::string MembershipWitness::difference(const Fabric& fabric) const {
  for (const auto& [port, keys] : versions_.back()) {
    if (is_active_in(fabric, port) && held(port) != keys) return difference_at(port);
  }
  return "";
}

std::string MembershipWitness::difference_at(PortKey port) const {
  const std::set<uint16_t> keys = held(port);
  const std::set<uint16_t>& wanted = versions_.back().at(port);
  if (keys == wanted) return "";
  return fmt::format("{} has the P_Keys [{:#06x}], not [{:#06x}]", site_.name(port), fmt::join(keys, " "),
                     fmt::join(wanted, " "));
}

std::set<uint16_t> MembershipWitness::held(PortKey port) const {
  std::set<uint16_t> keys;
  for (const uint16_t key : site_.rig.network.pkeys(port)) {
    if (sm::partition_of(key) != 0 && sm::partition_of(key) < kFirstOrderedKey) keys.insert(key);
  }
  return keys;
}

uint16_t MembershipWitness::stray_key(PortKey port, size_t first) const {
  for (const uint16_t key : held(port)) {
    const auto grants = [&](const Memberships& version) {
      return version.at(port).contains(key) || version.at(port).contains(key | sm::kFullMember);
    };
    if (std::ranges::none_of(std::span(versions_).subspan(first), grants)) return key;
  }
  return 0;
}

bool MembershipWitness::is_active_in(const Fabric& fabric, PortKey port) const {
  return fabric.find_node(port.node) != kNoNode && site_.rig.state(port) == PortState::Active;
}

}  // namespace weft::testing
