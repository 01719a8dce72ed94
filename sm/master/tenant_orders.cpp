#include "sm/master/tenant_orders.h"

#include <fmt/format.h>

#include <algorithm>

#include "sm/tenants/enforcement.h"

namespace weft::sm {
namespace {

/// Long enough to tell a silent node from lost packets.
constexpr auto kTenantOrderPatience = std::chrono::seconds(30);
constexpr size_t kMostLacksNamed = 20;

TenantResult tenant_failure(TenantResult::Failure failure, std::string why) {
  return {{false, std::move(why)}, failure};
}

}  // namespace

TenantOrders::~TenantOrders() {
  for (const auto& waiting : waiting_) {
    waiting->missing = {"this manager stopped being master; repeat the order on the next one"};
    answer(*waiting);
  }
}

/// Throws TenantRefusal if one of them would not get the order.
std::vector<Guid> TenantOrders::standbys() const {
  std::vector<Guid> ports;
  for (const PeerManager& peer : election_.peers()) {
    // A tenant's host has no M_Key to take over with, and must not be able to hold up its own removal.
    if (!peer.intent && intent_.tenant_book().current()->port(peer.guid).confined()) continue;
    if (!intent_.replicates_to(peer.guid)) {
      throw TenantRefusal(TenantResult::Failure::Refused,
                          fmt::format("{} could take over without this order, so it is refused. {}", describe(peer),
                                      !peer.intent ? "It is not a Weft that knows tenants: stop it."
                                      : intent_.has_peers() && peer.intent->has_peers
                                          ? "See `weft peers`, and try again when it is in sync, or stop it."
                                          : "Give both managers a `replication` section, or stop it."));
    }
    // The link to a process that stands still stays open for a good while.
    if (election_.has_fallen_silent(peer.guid)) {
      throw TenantRefusal(TenantResult::Failure::Refused,
                          fmt::format("{} could take over without this order, so it is refused. It does not answer: "
                                      "try again when it does, or stop it.",
                                      describe(peer)));
    }
    ports.push_back(peer.guid);
  }
  return ports;
}

void TenantOrders::take(const TenantOrder& order, const std::shared_ptr<const Fabric>& fabric,
                        const std::shared_ptr<const Inventory>& inventory, TenantDone done) {
  const auto reply = [&](TenantResult result) { loop_.post([done, result = std::move(result)] { done(result); }); };
  const auto waiting = std::make_shared<Waiting>(Waiting{.by = order.by, .done = done, .given = loop_.now()});
  TenantDecision& decision = waiting->decision;
  std::vector<Guid> peers;
  try {
    if (intent_.kept().in_force()) {
      throw TenantRefusal(TenantResult::Failure::Refused,
                          "This manager may lack orders of the last master, and keeps the memberships that it found. "
                          "Start that manager. If it is gone for good, run `weft reload --force`.");
    }
    names_.use(fabric, inventory);
    decision = decide(order, intent_.tenant_book(), names_, intent_.settings());
    peers = standbys();
  } catch (const TenantRefusal& refusal) {
    return reply(tenant_failure(refusal.failure, refusal.what()));
  } catch (const Error& error) {
    return reply(tenant_failure(TenantResult::Failure::Invalid, error.what()));
  }
  if (order.dry_run) {
    decision.result.message = fmt::format("Would {}.{}", decision.words, remarks(decision.result, decision.change));
    return reply(std::move(decision.result));
  }

  intent_.order_tenants(
      decision.change, decision.words, order.by, peers,
      [this, weak = std::weak_ptr(waiting), needed = !peers.empty()](IntentStore::Durability durability) {
        const auto secured = weak.lock();
        if (!secured) return;
        secured->durability = durability;
        secured->standby_lacks_it = needed && durability.replicated != true;
        pending_.note_intent();
      });
  waiting->orders = intent_.tenant_book().current()->mark().orders;
  waiting_.push_back(waiting);
  if (!patience_.pending()) fail_overdue();
}

void TenantOrders::settle(const Applied& applied) {
  if (!applied.policy || !applied.intent) return;
  waiting_.remove_if([&](const std::shared_ptr<Waiting>& waiting) {
    if (!waiting->durability || applied.intent->tenants->mark().orders < waiting->orders) return false;
    waiting->missing = missing_of(*waiting, applied);
    if (!waiting->missing.empty() && !applied.final) return false;
    answer(*waiting);
    return true;
  });
}

std::vector<std::string> TenantOrders::missing_of(const Waiting& waiting, const Applied& applied) const {
  const Intent& intent = *applied.policy_intent;
  if (intent.keeps_memberships()) return {"the ports keep the memberships that another master left; see `weft status`"};
  if (intent.tenants->mark().orders < waiting.orders) return {"the P_Keys have not been written; see `weft status`"};
  const PolicyPlan& plan = *applied.policy;
  const auto attributes = [&](PortRef port) {
    const SurveyedNode* node = port ? survey_.find(plan.fabric().node(port.node).guid) : nullptr;
    return node != nullptr ? &node->attributes() : nullptr;
  };
  std::vector<std::string> missing;
  for (const TenantResult::Port& port : waiting.decision.result.ports) {
    const PortKey key = survey_.find_port(port.guid);
    const SurveyedNode* node = survey_.find(key.node);
    // A port that is not Active carries no traffic, and gets its P_Keys before it does.
    if (node == nullptr || node->is_switch() || node->model.port(key.port).state != PortState::Active) continue;
    const PortRef endpoint = plan.fabric().find_port(port.guid);
    const std::string lack = endpoint ? missing_enforcement(plan, endpoint, attributes(endpoint),
                                                            attributes(plan.fabric().port(endpoint).peer))
                                      : "it cannot be reached";
    if (!lack.empty()) missing.push_back(fmt::format("{}: {}", survey_.name(key), lack));
  }
  // The ports of a tenant that is gone are not known, and those behind a silent neighbour cannot be told from absent
  // ones.
  const auto absent = [this](const TenantResult::Port& port) {
    return !port.before.empty() && survey_.find_port(port.guid) == PortKey{};
  };
  if (waiting.decision.result.key == 0 && waiting.decision.result.ports.empty()) {
    for (const Unapplied& each : applied.missing) {
      if (each.part == Unapplied::Part::Settings) missing.push_back(each.words);
    }
  } else if (std::ranges::any_of(waiting.decision.result.ports, absent)) {
    for (const PortKey port : survey_.silent_neighbours) {
      missing.push_back("a port that was not found may be the silent device on " + survey_.name(port));
    }
  }
  return missing;
}

void TenantOrders::fail_overdue() {
  for (; !waiting_.empty() && loop_.now() - waiting_.front()->given >= kTenantOrderPatience; waiting_.pop_front()) {
    answer(*waiting_.front());
  }
  if (waiting_.empty()) return;
  patience_.start(waiting_.front()->given + kTenantOrderPatience - loop_.now(), [this] { fail_overdue(); });
}

std::string TenantOrders::remarks(const TenantResult& result, const TenantChange& change) const {
  std::string text;
  std::vector<TenantResult::Port> absent, gone, elsewhere, still_limited;
  const bool names_default = intent_.settings().policy.names_default_partition();
  for (const TenantResult::Port& port : result.ports) {
    if (!port.present) (port.after.empty() ? gone : absent).push_back(port);
    const bool is_own = port.guid == election_.self().guid;
    if (!names_default && !is_own && port.after.empty() && intent_.tenant_book().current()->has_left(port.guid))
      still_limited.push_back(port);
    if (port.before == port.after && !port.after.empty() && std::ranges::count(port.after, result.tenant) == 0)
      elsewhere.push_back(port);
    if (!is_own || port.after.empty()) continue;
    text += fmt::format(
        " {} runs the subnet manager, so it stays a full member of the default partition and reaches "
        "every host.",
        survey_.name(survey_.own_port()));
  }
  if (!names_default && !change.defined.empty()) {
    text +=
        " Servers that are in no tenant can still reach its members. To end that, give the configuration "
        "`partitions: {default: {limited: [ALL]}}`.";
  }
  if (!elsewhere.empty()) text += fmt::format(" In another tenant, and left there: {}.", ports_in_words(elsewhere));
  if (!still_limited.empty()) {
    text += fmt::format(
        " Still limited in the default partition, so as to reach no tenant: {}. To open it to them, give the "
        "configuration `partitions: {{default: {{full: [ALL]}}}}`.",
        ports_in_words(still_limited));
  }
  if (!absent.empty()) text += fmt::format(" Not on the fabric, and set up on arrival: {}.", ports_in_words(absent));
  if (!gone.empty()) text += fmt::format(" Not on the fabric, and in no tenant on arrival: {}.", ports_in_words(gone));
  if (!result.with_waiting_spares.empty()) {
    text += fmt::format(" Left out until `weft tenant accept`: the spare adapters of {}.",
                        list_some(result.with_waiting_spares));
  }
  if (!intent_.settings().policy.enforce && !result.ports.empty()) {
    text += " Only the adapters enforce it, since enforce_partitions is false.";
  }
  return text;
}

void TenantOrders::answer(Waiting& waiting) {
  TenantResult result = std::move(waiting.decision.result);
  for (TenantResult::Port& port : result.ports) port.present = survey_.find_port(port.guid) != PortKey{};
  const IntentStore::Durability durability = waiting.durability.value_or(IntentStore::Durability{});
  std::vector<std::string> lacks;
  if (!durability.stored) lacks.emplace_back("it is not stored, so a restart may undo it; see `weft status`");
  if (waiting.standby_lacks_it) lacks.emplace_back("a standby has not stored it; see `weft peers`");
  if (!waiting.missing.empty()) lacks.push_back("it is not enforced: " + list_some(waiting.missing, kMostLacksNamed));
  result.ok = lacks.empty();
  result.replicated = durability.replicated;
  result.failure = result.ok ? TenantResult::Failure::None : TenantResult::Failure::Incomplete;
  const bool enforced = std::ranges::any_of(result.ports, &TenantResult::Port::present);
  const std::string outcome = !result.ok ? fmt::format("taken, but {}. Weft goes on trying", fmt::join(lacks, "; and "))
                              : durability.replicated == true
                                  ? (enforced ? "stored, replicated and enforced" : "stored and replicated")
                                  : (enforced ? "stored and enforced" : "stored");
  const TenantChange& change = waiting.decision.change;
  const std::string& words = waiting.decision.words;
  if (!change.ports.empty() || !change.defined.empty() || !change.deleted.empty()) {
    reporter_.tell(result.ok ? Severity::Info : Severity::Warning, EventKind::Command, "", words, outcome,
                   loop_.now() - waiting.given, waiting.by);
  }
  result.message = fmt::format("The order to {} is {}.{}", words, outcome, remarks(result, change));
  if (result.ok && durability.replicated == false) result.message += " No standby is within reach, so none has it yet.";
  loop_.post([done = std::move(waiting.done), result = std::move(result)] { done(result); });
}

}  // namespace weft::sm
