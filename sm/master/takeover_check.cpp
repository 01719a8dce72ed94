#include "sm/master/takeover_check.h"

#include <algorithm>

#include "mad/fields.h"
#include "sm/intent/encoding.h"
#include "sm/model/stoppable.h"
#include "sm/policy/key_slots.h"
#include "sm/program/partition_writer.h"

namespace weft::sm {
namespace {

constexpr PKey kFullDefault = kDefaultPartition | kFullMember;
constexpr int kMostReadings = 8;  // Of a table that differs, until two agree. Any bytes make a P_Key table.

size_t pkey_capacity(const NodeAttributes& node) {
  return std::clamp<size_t>(mad::get(node.node_info, IB_NODE_PARTITION_CAP_F), 1, kMostPartitions);
}

bool depends_on_the_manager(const PolicyPlan& policy, PKey key) {
  const Partition* partition = policy.find_partition(partition_of(key));
  const auto names_self = [](const MemberRule& rule) { return rule.ports.keywords.contains(PortKeyword::Self); };
  return partition_of(key) == kDefaultPartition ||
         (partition != nullptr && std::ranges::any_of(partition->members, names_self));
}

/// The memberships that both give.
std::vector<PKey> common_keys(const std::vector<PKey>& held, std::span<const PKey> planned) {
  std::vector<PKey> common;
  for (const PKey key : held) {
    const auto found = std::ranges::find(planned, partition_of(key), partition_of);
    if (found != planned.end()) common.push_back(key & *found);
  }
  return common;
}

}  // namespace

Task TakeoverCheck::run(const Plan& plan, bool& passed, std::stop_token stop) {
  passed = false;
  const Inherited inherited = find_inherited(plan);
  const bool ordered = std::exchange(reloads_seen_, plan.intent->reloads) != plan.intent->reloads;
  // One whose own port comes back with them may have been their master meanwhile, and taken further orders.
  for (const PortRef host : inherited.hosts) trusted_.erase(plan.fabric().port(host).lid);
  const bool known = std::ranges::includes(trusted_, inherited.managers);
  bool trusted = ordered || known;
  if (!trusted || (intent_.kept().in_force() && !inherited.managers.empty())) {
    const auto policy = std::make_shared<std::shared_ptr<const PolicyPlan>>();
    std::function<void()> work = [policy, settings = plan.intent->settings, tenants = plan.intent->tenants,
                                  fabric = plan.problem.fabric] {
      *policy =
          plan_policy(settings->policy, settings->routing.roles, fabric, fabric->origin(), nullptr, nullptr, tenants);
    };
    co_await run_until_stopped(transactor_.loop(), std::move(work), stop);
    if (stop.stop_requested()) co_return;
    const PolicyPlan& configured = **policy;

    bool all_read = true;
    co_await read_pkeys(plan.fabric(), inherited.hosts, configured.open(), all_read, stop);
    std::vector<PortRef> doubted = differing_hosts(configured, inherited);
    for (int reading = 1; reading < kMostReadings && all_read && !doubted.empty(); ++reading) {
      std::map<PortRef, std::vector<PKey>> before;
      for (const PortRef host : doubted) {
        before[host] =
            std::exchange(writer_.edit_attributes(plan.fabric().node(host.node).guid)->ports[raw(host.port)].pkeys, {});
      }
      co_await read_pkeys(plan.fabric(), doubted, configured.open(), all_read, stop);
      std::erase_if(doubted, [&](PortRef host) {
        return writer_.attributes(plan.fabric().node(host.node).guid)->ports[raw(host.port)].pkeys == before[host];
      });
    }
    if (all_read) {
      const std::vector<PortRef> differing = differing_hosts(configured, inherited);
      co_await confirm_running(plan.fabric(), differing, all_read, stop);
    }
    trusted = trusted || (all_read && policy_is_trusted(configured, inherited));
    const bool released = trusted && (first_ || !intent_.kept().in_force());
    std::vector<PortRef> own =
        released || intent_.kept().in_force() ? std::vector<PortRef>() : own_hosts(plan.fabric());
    std::erase_if(own, [&](PortRef host) { return !survey_.find(plan.fabric().node(host.node).guid)->writable(); });
    if (all_read && !own.empty()) co_await read_pkeys(plan.fabric(), own, configured.open(), all_read, stop);
    // An order that came meanwhile is the next pass's to judge.
    if (!all_read || intent_.current()->settings != plan.intent->settings) co_return;
    if (intent_.current()->tenants != plan.intent->tenants) co_return;
    KeptMemberships kept = released ? KeptMemberships{} : memberships_to_keep(configured, inherited);
    // A table that never read the same twice proves no membership.
    for (const PortRef host : doubted) kept.pkeys.erase(plan.fabric().port(host).guid);
    intent_.keep(std::move(kept));
  }

  for (const PortKey port : inherited.ports) checked_[port] = writer_.attributes(port.node)->incarnation;
  if (trusted) trusted_.insert(inherited.managers.begin(), inherited.managers.end());
  if (std::exchange(first_, false)) {
    colleagues_.forget_summaries();
    if (trusted) intent_.confirm_settings(!inherited.managers.empty());
  }
  const auto now = intent_.current();
  passed = now->settings == plan.intent->settings && now->policy == plan.intent->policy &&
           (inherited.managers.empty() || now->tenants == plan.intent->tenants);
}

TakeoverCheck::Inherited TakeoverCheck::find_inherited(const Plan& plan) {
  const Fabric& fabric = plan.fabric();
  const Lid own = fabric.port(fabric.origin()).lid;
  Inherited inherited;
  std::set<const SurveyedNode*> switches;  // The survey lists them before the hosts.
  for (const SurveyedNode* node : survey_.nodes()) {
    if (node->at_rest != 0 && !inherited.some_are_ours) {
      inherited.some_are_ours = node->is_switch()
                                    ? node->table != nullptr
                                    : std::ranges::count(node->model.ports, PortState::Active, &Port::state) != 0;
    }
    if (node->at_rest != 0 || node->index == kNoNode || !node->writable()) continue;
    for (const Port& port : node->model.ports) {
      const bool running = node->is_switch()
                               ? port.number == PortNumber{0} && node->table
                               : port.state == PortState::Active && fabric.node(node->index).port(port.number).peer;
      if (!running || !node->info_known(port.number)) continue;
      const PortKey key{node->guid(), port.number};
      const auto manager = static_cast<Lid>(mad::get(node->info(port.number), IB_PORT_SMLID_F));
      if (manager == own || !is_unicast(manager)) {
        // A master gives the switches its LID before it writes P_Keys, and the hosts only after that.
        const SurveyedNode* leaf = node->is_switch() ? nullptr : node->port(port.number).peer;
        if (leaf != nullptr && switches.contains(leaf)) inherited.hosts.push_back({node->index, port.number});
        inherited.some_are_ours |= manager == own && !node->is_switch();
        checked_.erase(key);
      } else if (!is_checked(key)) {
        inherited.ports.push_back(key);
        inherited.managers.insert(manager);
        node->is_switch() ? void(switches.insert(node)) : inherited.hosts.push_back({node->index, port.number});
      }
    }
  }
  return inherited;
}

std::vector<PortRef> TakeoverCheck::own_hosts(const Fabric& fabric) const {
  std::vector<PortRef> hosts;
  for (const PortRef host : std::span(fabric.endpoints()).subspan(fabric.switch_count())) {
    if (fabric.port(host).state != PortState::Active) continue;
    const bool ours = mad::get(survey_.find(fabric.node(host.node).guid)->info(host.port), IB_PORT_SMLID_F) ==
                      raw(fabric.port(fabric.origin()).lid);
    if (ours || is_checked(fabric.key(host))) hosts.push_back(host);
  }
  return hosts;
}

bool TakeoverCheck::is_checked(PortKey port) const {
  const auto found = checked_.find(port);
  return found != checked_.end() && found->second == writer_.attributes(port.node)->incarnation;
}

Task TakeoverCheck::read_pkeys(const Fabric& fabric, const std::vector<PortRef>& hosts, bool open, bool& all_read,
                               std::stop_token stop) {
  mad::Batch batch(transactor_);
  const std::stop_callback on_stop(stop, [&batch] { batch.abandon(); });
  for (const PortRef host : hosts) read_pkey_block(batch, fabric.key(host), open, all_read);
  co_await batch;
}

/// A host that has rebooted since the sweep shows its factory's P_Key table, which no manager gave it.
Task TakeoverCheck::confirm_running(const Fabric& fabric, const std::vector<PortRef>& hosts, bool& all_running,
                                    std::stop_token stop) {
  mad::Batch batch(transactor_);
  const std::stop_callback on_stop(stop, [&batch] { batch.abandon(); });
  for (const PortRef host : hosts) {
    Write read{.method = mad::Method::Get,
               .attribute = mad::attribute::kPortInfo,
               .modifier = raw(host.port),
               .retries = kTableRetries};
    read.accept = [](const mad::Reply& reply) {
      return reply.ok() && mad::port_state(reply.attribute()) == PortState::Active;
    };
    read.fail = [&all_running](WriteFailure) { all_running = false; };
    writer_.write(batch, fabric.key(host), std::move(read));
  }
  co_await batch;
}

/// Reads the next block that is not known, and so on. The policy writer needs them all anyway.
void TakeoverCheck::read_pkey_block(mad::Batch& batch, PortKey host, bool open, bool& all_read) {
  const NodeAttributes& node = *writer_.attributes(host.node);
  const std::vector<PKey>& known = node.ports[raw(host.port)].pkeys;
  if (known.size() >= pkey_capacity(node) || (open && memberships_in(known) == std::vector{kFullDefault})) return;
  const size_t block = known.size() / kKeysPerBlock;
  Write read{.method = mad::Method::Get,
             .attribute = mad::attribute::kPKeyTable,
             .modifier = static_cast<uint32_t>(block),
             .retries = kTableRetries,
             .fail = [&all_read](WriteFailure) { all_read = false; }};
  read.accept = [this, &batch, &all_read, host, open, block](const mad::Reply& reply) {
    if (!reply.ok()) return is_unsupported(reply);
    store_key_block(reply.attribute(), block, writer_.edit_attributes(host.node)->ports[raw(host.port)].pkeys);
    read_pkey_block(batch, host, open, all_read);
    return true;
  };
  writer_.write(batch, host, std::move(read));
}

std::vector<PKey> TakeoverCheck::held_by(PortRef host, const PolicyPlan& policy, const Inherited& inherited) const {
  const Fabric& fabric = policy.fabric();
  const NodeAttributes& node = *writer_.attributes(fabric.node(host.node).guid);
  const std::span<const PKey> table = node.ports[raw(host.port)].pkeys;
  const std::vector<PKey> planned = memberships_in(policy.pkeys(host));
  std::vector<PKey> held = memberships_in(table.first(std::min(table.size(), pkey_capacity(node))));
  if (host == fabric.origin() || inherited.managers.contains(fabric.port(host).lid)) {
    const auto managers_own = [&](PKey key) { return depends_on_the_manager(policy, key); };
    std::erase_if(held, managers_own);
    std::ranges::copy_if(planned, std::back_inserter(held), managers_own);
    std::ranges::sort(held);
  }
  // A table that is missing, or too small for its partitions, says nothing against them.
  const bool full = held.size() >= pkey_capacity(node) && std::ranges::includes(planned, held);
  return table.empty() || full ? planned : held;
}

std::vector<PortRef> TakeoverCheck::differing_hosts(const PolicyPlan& policy, const Inherited& inherited) const {
  std::vector<PortRef> hosts;
  std::ranges::copy_if(inherited.hosts, std::back_inserter(hosts), [&](PortRef host) {
    return held_by(host, policy, inherited) != memberships_in(policy.pkeys(host));
  });
  return hosts;
}

bool TakeoverCheck::policy_is_trusted(const PolicyPlan& policy, const Inherited& inherited) const {
  const uint64_t digest = intent_.policy_digest();
  bool vouched = true, unfinished = false, may_have_moved_on = false, had_same_policy = true;
  for (const Lid manager : inherited.managers) {
    const IntentSummary* summary = colleagues_.summary_of(manager, first_);
    const bool same = trusted_.contains(manager) ||
                      (summary != nullptr && same_partitions(summary->policy_digest, digest) && !summary->keeping);
    vouched &= same;
    unfinished |= summary == nullptr || !summary->applied || summary->tenants != intent_.current()->tenants->mark();
    const std::optional<uint64_t> last_policy = colleagues_.last_policy_of(manager);
    may_have_moved_on |= !same && last_policy;
    had_same_policy &= same_partitions(last_policy.value_or(digest), digest);
  }
  const bool differs = !differing_hosts(policy, inherited).empty();
  if (vouched) return unfinished || !differs;
  if (intent_.kept().in_force()) return false;

  const auto is_open = [&](PortRef host) {
    const NodeAttributes& node = *writer_.attributes(policy.fabric().node(host.node).guid);
    return std::ranges::all_of(memberships_in(node.ports[raw(host.port)].pkeys),
                               [](PKey key) { return key == kFullDefault; });
  };
  const bool fabric_is_open = std::ranges::all_of(inherited.hosts, is_open);
  if (fabric_is_open && (!may_have_moved_on || (policy.open() && had_same_policy))) return true;
  // Even where the running hosts agree, another Weft may have revoked a host that is away.
  return !differs && !may_have_moved_on;
}

KeptMemberships TakeoverCheck::memberships_to_keep(const PolicyPlan& policy, const Inherited& inherited) const {
  const Fabric& fabric = policy.fabric();
  const KeptMemberships& before = intent_.kept();
  KeptMemberships kept = inherited.some_are_ours || !first_ ? before : KeptMemberships{};
  if (!before.in_force()) {
    // One that was out of reach lacks what this manager has granted since, and the other may have revoked that.
    for (const PortRef host : own_hosts(fabric))
      kept.pkeys[fabric.port(host).guid] = common_keys(held_by(host, policy, inherited), policy.pkeys(host));
  }
  // Where both managers have been at work, either may be the later, so a port keeps only what both gave it.
  const bool either_may_be_later = inherited.some_are_ours && !before.in_force();
  for (const PortRef host : inherited.hosts) {
    const std::vector<PKey> held = held_by(host, policy, inherited);
    kept.pkeys[fabric.port(host).guid] = either_may_be_later ? common_keys(held, policy.pkeys(host)) : held;
  }
  kept.predecessors.insert(inherited.managers.begin(), inherited.managers.end());
  return kept;
}

}  // namespace weft::sm
