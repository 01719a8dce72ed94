#include "sm/program/programmer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/words.h"
#include "routing/engines/engine.h"
#include "routing/model/vacancies.h"
#include "sm/intent/encoding.h"
#include "sm/model/stoppable.h"

namespace weft::sm {
namespace {

constexpr const char* kRoutingSection = "routing";
constexpr const char* kEngineKey = "engine";
constexpr const char* kRootsAndRolesKey = "roots_and_roles";
constexpr size_t kMostPortsNamed = 20;

Lid highest_lid(const routing::Problem& problem) {
  Lid highest = kLastUnicastLid;
  while (highest != kNoLid && !problem.fabric->find_lid(highest)) highest = static_cast<Lid>(raw(highest) - 1);
  for (const routing::AbsentHost& host : problem.absent_hosts) {
    highest = std::max(highest, host.lid + ((1 << host.lmc) - 1));
  }
  for (const routing::KeptLid& kept : problem.kept_lids) highest = std::max(highest, kept.lid);
  return highest;
}

/// A port that is not Active carries no traffic, and gets all its settings before it does.
bool is_running(const Survey& survey, PortKey port) {
  const SurveyedNode* node = survey.find(port.node);
  if (node == nullptr) return false;
  return port.port == PortNumber{0} ? node->table != nullptr : node->model.port(port.port).state == PortState::Active;
}

/// Nothing is withdrawn, activated or started, so each wave stands by its own proof.
bool only_moves_routes(const routing::Update& update, const Tables& installed) {
  return !update.disruptive && !update.withdraws_trees && update.waves_before_activation == update.waves.size() &&
         std::ranges::count(installed.rows, nullptr) == 0;
}

std::vector<Unapplied> orders_out_of_reach(const Places& places) {
  std::vector<Unapplied> absent;
  for (const std::vector<LocatedOrder>* orders : {&places.drains, &places.disabled, &places.enabled}) {
    for (const LocatedOrder& order : *orders) {
      if (!order.port)
        absent.push_back({Unapplied::Part::Place, order.subject, order.place.name + " cannot be reached"});
    }
  }
  return absent;
}

}  // namespace

std::optional<RouteBasis> basis_of_found_routes(const Ledger& ledger, const Intent& intent) {
  RouteBasis basis{intent.settings->routing, intent.rebalances.count};
  const LedgerSection& remembered = ledger.section(kRoutingSection);
  const auto changed = [&](const char* key, const std::string& now) {
    const auto last = remembered.find(key);
    return last != remembered.end() && last->second != now;
  };
  const bool replaced = routing::traits_of(basis.options.engine).replaces_found_tables ||
                        changed(kEngineKey, basis.options.engine) ||
                        changed(kRootsAndRolesKey, std::to_string(roots_and_roles_digest(basis.options)));
  return replaced ? std::nullopt : std::optional(basis);
}

std::string TableWork::words() const {
  if (blocks == 0) return "no route changed";
  return fmt::format("wrote {} on {}{}{}", counted(blocks, "table block"), counted(switches, "switch"),
                     early_blocks > 0 ? fmt::format(", {} of the blocks ahead of the whole plan", early_blocks) : "",
                     disruptive ? ", withdrawing some working routes on the way" : "");
}

Programmer::Programmer(mad::Transactor& transactor, Survey& survey, Writer& writer, const Keyring& keys, Ledger& ledger,
                       Reporter& reporter, ManagerStats& stats, const Intent& first, TreeKeeper& trees, Hooks hooks)
    : transactor_(transactor),
      survey_(survey),
      writer_(writer),
      keys_(keys),
      ledger_(ledger),
      reporter_(reporter),
      stats_(stats),
      trees_(trees),
      hooks_(std::move(hooks)),
      policy_writer_(writer, ledger),
      applied_{.basis = basis_of_found_routes(ledger, first)} {}

Task Programmer::apply(const Plan& plan, TableWork& work, std::stop_token stop) {
  mad::Batch batch(transactor_);
  const std::stop_callback on_stop(stop, [&batch] { batch.abandon(); });
  PortWriter ports(survey_, writer_, keys_, batch, plan);
  if (plan.routes) co_await write_ports_and_tables(plan, ports, batch, work, stop);
  if (stop.stop_requested()) co_return;
  for (const Guid port : hooks_.publish(plan, LidView::Applied)) ports.ask_to_reregister(survey_.find_port(port));
  if (work.complete) co_await ports.announce();
  co_await ports.disarm();
  PortSwitch port_switch(survey_, writer_, ledger_, batch, hooks_.switching_off);
  const bool rerouting = plan.routes && !work.complete;
  co_await port_switch.apply(plan, rerouting);
  if (stop.stop_requested()) co_return;

  std::vector<Unapplied> missing = port_switch.missing();
  note_missing_routes(plan, work, missing);
  note_missing_settings(plan, ports, missing);
  applied_.intent = plan.intent;
  applied_.final = writer_.pass_is_whole() && !port_switch.wrote() && (work.complete || !plan.routes);
  if (missing.empty()) applied_.revision = plan.intent->revision;
  applied_.missing = std::move(missing);
  applied_.out_of_reach = orders_out_of_reach(plan.places);
}

Task Programmer::repair(const Plan& plan, TableWork& work, std::stop_token stop) {
  mad::Batch batch(transactor_);
  const std::stop_callback on_stop(stop, [&batch] { batch.abandon(); });
  if (plan.routes) co_await write_tables(plan, nullptr, batch, work, stop);
  if (!stop.stop_requested()) hooks_.publish(plan, LidView::Applied);
}

Task Programmer::move_routes(const Plan& plan, TableWork& work, std::stop_token stop) {
  mad::Batch batch(transactor_);
  const std::stop_callback on_stop(stop, [&batch] { batch.abandon(); });
  co_await write_tables(plan, nullptr, batch, work, stop);
}

Task Programmer::move_ports(std::shared_ptr<const Intent> intent, std::stop_token stop) {
  mad::Batch batch(transactor_);
  const std::stop_callback on_stop(stop, [&batch] { batch.abandon(); });
  const auto shortfalls = [this] { return std::pair(policy_writer_.unfinished(), policy_writer_.problems()); };
  const auto before = shortfalls();
  const Plan plan{.intent = intent, .policy = applied_.policy->with_tenants(intent->tenants)};
  applied_.policy = plan.policy;
  applied_.policy_intent = intent;
  std::vector<NodeIndex> edited;
  co_await policy_writer_.apply(plan, std::move(edited), batch);
  applied_.final = !stop.stop_requested() && writer_.pass_is_whole() && shortfalls() == before;
  if (!applied_.final) co_return;
  applied_.intent = intent;
  if (applied_.missing.empty()) applied_.revision = intent->revision;
}

Task Programmer::write_ports_and_tables(const Plan& plan, PortWriter& ports, mad::Batch& batch, TableWork& work,
                                        std::stop_token stop) {
  co_await ports.write_addresses();
  // Another manager can tell that this one has been here only by the switches, so all must name it first.
  if (std::ranges::any_of(writer_.failed(), [this](Guid node) { return survey_.find(node)->is_switch(); })) co_return;
  co_await ports.write_link_settings();
  // A node that reboots from here on is back in Init, so it cannot be activated without its P_Keys and tables.
  co_await ports.arm();
  if (stop.stop_requested()) co_return;
  co_await write_policy(plan, ports, batch);
  co_await write_tables(plan, &ports, batch, work, stop);
  if (!work.complete || !ports.hosts_to_admit()) co_return;
  // A host must find the SA ready for it the moment that its port is Active.
  hooks_.publish(plan, LidView::Planned);
  co_await ports.renumber_hosts();
  co_await ports.activate_hosts();
}

Task Programmer::write_policy(const Plan& plan, PortWriter& ports, mad::Batch& batch) {
  applied_.policy = plan.policy;
  applied_.policy_intent = plan.intent;
  co_await policy_writer_.apply(plan, survey_.take_edited(), batch);
  ports.hold_back(policy_writer_.unfinished());
  ports.note_refusals(policy_writer_.refused_while_armed());
}

Task Programmer::write_tables(const Plan& plan, PortWriter* ports, mad::Batch& batch, TableWork& work,
                              std::stop_token stop) {
  co_await write_beside_held_trees(plan, ports, batch, work, stop);
  trees_.release(work.complete ? plan.routes : nullptr);
}

Task Programmer::withdraw_trees(std::optional<routing::Update>& update, std::stop_token stop) {
  Completion<bool> ended;
  trees_.withdraw(ended.callback());
  const std::stop_callback on_stop(
      stop, [this, wake = ended.callback()] { transactor_.loop().post([wake] { wake(false); }); });
  const bool gone = co_await ended;
  if (!gone || stop.stop_requested()) update.reset();
}

Task Programmer::write_beside_held_trees(const Plan& plan, PortWriter* ports, mad::Batch& batch, TableWork& work,
                                         std::stop_token stop) {
  EventLoop& loop = transactor_.loop();
  TableWriter tables(loop, survey_, writer_, batch, plan, stats_.table_writes);
  tables.on_late(hooks_.late);
  size_t size = 0;
  for (const TableRow& row : plan.routes->tables.rows) size = std::max(size, row ? row->size() : 0);
  co_await tables.make_room(highest_lid(plan.problem), size);
  if (tables.failed()) co_return;

  const TimePoint began = loop.now();
  if (ports != nullptr || trees_.may_lack_trees()) {
    const Tables installed = survey_.tables();
    bool whole = false;
    co_await trees_.find_trees(plan.problem.fabric, installed, stop, whole);
    for (const Guid guid : trees_.take_given_up()) {
      reporter_.tell(Severity::Warning, EventKind::FirmwareQuirk, plan.fabric().name(plan.fabric().find_node(guid)),
                     "the switch does not serve its multicast table",
                     "routes are written without regard to the trees that it may hold. Restart it to clear them");
    }
    if (!whole) co_return;
  }
  const WriteOrdering ordering{plan, applied_.routes, size, stop, work};
  std::optional<routing::Update> update;
  co_await order_writes(ordering, tables, update);
  if (!update || (plan.dispensable && (update->disruptive || update->withdraws_trees))) co_return;
  if (!plan.dispensable) {
    reporter_.alarm(AlarmKind::NoSafeRoutes,
                    plan.refusal.empty() ? "" : "the routes are kept and repaired: " + plan.refusal);
  }
  work.ordering = loop.now() - began;

  applied_.routes = plan.routes;
  if (applied_.basis && RouteBasis{applied_.basis->options, plan.basis.rebalances} != plan.basis) {
    applied_.strayed = true;
    ledger_.put(kRoutingSection, kEngineKey, "");  // Nor may the next master take the tables for any engine's.
  }
  for (const Node& node : plan.fabric().switches()) {
    if (!node.answering && !routing::is_vacant(node)) work.silent.push_back(survey_.name(*survey_.find(node.guid)));
  }
  // Only a repair runs before the sweep has read back what is in doubt. It leaves those switches to a later pass.
  const bool in_doubt = ports == nullptr && tables.take_doubts_as_late();
  if (only_moves_routes(*update, tables.installed(size))) co_await write_past_late_switches(ordering, tables, update);
  if (in_doubt) update.reset();
  if (update && update->withdraws_trees && !tables.failed()) co_await withdraw_trees(update, stop);
  if (update && !tables.failed()) co_await write_update(plan, *update, tables, ports, batch, work);
  work.blocks += tables.blocks_written();
  work.switches = std::max(work.switches, tables.switches_written());
  work.writing += loop.now() - began - work.ordering;
  if (!work.complete) co_return;
  applied_.damage = plan.damage;
  if (applied_.basis != plan.basis || plan.must_be_fresh) {
    note_passed_over(plan);
    applied_.strayed = false;
  }
  applied_.basis = plan.basis;
  if (applied_.strayed || !applied_.passed_over.empty()) co_return;  // The next master must go on trying too.
  ledger_.put(kRoutingSection, kEngineKey, plan.basis.options.engine);
  ledger_.put(kRoutingSection, kRootsAndRolesKey, std::to_string(roots_and_roles_digest(plan.basis.options)));
}

void Programmer::note_passed_over(const Plan& plan) {
  if (applied_.passed_over.empty()) applied_.passed_over_basis = applied_.basis;
  if (plan.must_be_fresh) applied_.passed_over_basis.reset();  // They may hold some of either engine's routes.
  applied_.passed_over.clear();
  if (applied_.passed_over_basis == plan.basis) return;
  for (const Node& node : plan.fabric().switches()) {
    if (!node.answering) applied_.passed_over.push_back(node.guid);
  }
}

void Programmer::take_up_passed_over() {
  std::erase_if(applied_.passed_over, [this](Guid guid) { return survey_.find(guid) == nullptr; });
  if (std::ranges::none_of(applied_.passed_over, [this](Guid guid) { return survey_.find(guid)->writable(); })) return;
  applied_.passed_over.clear();
  applied_.basis = applied_.passed_over_basis;
}

Task Programmer::order_writes(const WriteOrdering& ordering, TableWriter& tables,
                              std::optional<routing::Update>& update) {
  update.reset();
  const auto made = std::make_shared<routing::Update>();
  std::function<void()> order = [made, stop = ordering.stop, problem = ordering.plan.problem,
                                 installed = tables.installed(ordering.row_size), target = ordering.plan.routes,
                                 previous = ordering.previous, trees = trees_.hold(), lasting = trees_.lasting_turns(),
                                 doubts = tables.doubts()] {
    *made = routing::order_writes(problem, installed, *target, previous.get(), stop, trees.get(), doubts);
    if (!made->withdraws_trees || lasting.empty()) return;
    *made = routing::order_writes(problem, installed, *target, previous.get(), stop, &lasting, doubts);
    if (std::exchange(made->withdraws_trees, true))
      throw Error("the new routes are not safe beside the multicast entries of the switches that do not answer");
  };
  try {
    co_await run_until_stopped(transactor_.loop(), std::move(order), ordering.stop);
    if (ordering.stop.stop_requested()) co_return;
    if (!made->unsafe_in_doubt) {
      update = std::move(*made);
    } else if (!ordering.plan.dispensable) {
      ordering.work.put_off = tables.take_precautions(ordering.plan.fabric());
      if (!ordering.work.put_off)
        throw Error("the new routes are not safe beside the blocks that silent switches have left unacknowledged");
    }
  } catch (const Error& error) {
    reporter_.alarm(AlarmKind::NoSafeRoutes, fmt::format("the tables stay as they are: {}", error.what()));
  }
}

/// A switch that has just fallen silent must hold up only the writes that need it. So while some are late, the rest of
/// the update is ordered again from their old tables. Leaves in `update` what is still to be written.
Task Programmer::write_past_late_switches(const WriteOrdering& ordering, TableWriter& tables,
                                          std::optional<routing::Update>& update) {
  while (update->waves.size() > 1 && !tables.has_late_switches() && !tables.failed()) {
    co_await tables.write_without_waiting(std::move(update->waves.front()));
    update->waves.erase(update->waves.begin());
    --update->waves_before_activation;
  }
  if (!tables.has_late_switches()) co_return;
  while (!tables.failed()) {
    co_await order_writes(ordering, tables, update);
    if (!update || update->waves.empty() || !only_moves_routes(*update, tables.installed(ordering.row_size))) break;
    routing::Wave next = tables.beside_late_switches(update->waves.front());
    if (next.empty()) break;
    co_await tables.write_without_waiting(std::move(next));
  }
  co_await tables.finish_wave();
  if (!tables.failed()) co_await order_writes(ordering, tables, update);
}

Task Programmer::write_update(const Plan& plan, const routing::Update& update, TableWriter& tables, PortWriter* ports,
                              mad::Batch& batch, TableWork& work) {
  work.disruptive = update.disruptive;
  if (update.disruptive) {
    applied_.damage.reset();
    ++stats_.disruptive_updates;
    reporter_.tell(Severity::Warning, EventKind::DisruptiveUpdate, "",
                   "no safe order of writes keeps every route working",
                   "withdrawing some routes until their replacements are written");
  }
  const std::span<const routing::Wave> waves = update.waves;
  const std::span<const routing::Wave> onto_new_cables = waves.subspan(update.waves_before_activation);
  co_await tables.open_new_switches(waves);
  co_await tables.write(waves.first(update.waves_before_activation));
  co_await tables.start_new_switches();
  if (!tables.failed() && ports != nullptr && ports->any_to_arm_last()) {
    // OpenSM arms last. A node may have rebooted since it got its tables, so they are read once more.
    co_await ports->arm_last();
    co_await write_policy(plan, *ports, batch);
    co_await tables.confirm_armed_switches();
  }
  if (tables.failed()) co_return;
  if (ports != nullptr) {
    co_await ports->activate_switch_links();
    if (!onto_new_cables.empty() && ports->switch_link_missing()) co_return;
  }
  co_await tables.write(onto_new_cables);
  work.complete = !tables.failed();
}

void Programmer::note_missing_routes(const Plan& plan, const TableWork& work, std::vector<Unapplied>& missing) const {
  if (!plan.refusal.empty()) {
    missing.push_back({Unapplied::Part::Routes, "", "no safe routes were found: " + plan.refusal});
  } else if (!work.complete) {
    std::vector<std::string> names;
    for (const Guid guid : writer_.failed()) {
      if (const SurveyedNode* node = survey_.find(guid); node->is_switch()) names.push_back(survey_.name(*node));
    }
    missing.push_back({Unapplied::Part::Routes, "",
                       names.empty()
                           ? "the routes could not all be written"
                           : "the routes have not been acknowledged by " + list_some(names, kMostPortsNamed)});
  }
  if (!applied_.passed_over.empty()) {
    std::vector<std::string> names;
    names.reserve(applied_.passed_over.size());
    for (const Guid guid : applied_.passed_over) names.push_back(survey_.name(*survey_.find(guid)));
    const std::string lack = " have not reached the switches that do not answer: " + list_some(names, kMostPortsNamed);
    const std::optional<RouteBasis>& kept = applied_.passed_over_basis;
    if (!kept || RouteBasis{kept->options, plan.basis.rebalances} != plan.basis)
      missing.push_back({Unapplied::Part::Routes, kRoutingSettingsSubject, "the routing settings" + lack});
    if (plan.basis.rebalances != (kept ? kept->rebalances : 0))
      missing.push_back({Unapplied::Part::Routes, kRebalanceSubject, "the fresh routes" + lack});
  }
  const std::string past_silent =
      work.silent.empty() ? "" : ", or none but past switches that do not answer: " + list_some(work.silent);
  for (const LocatedOrder& drain : plan.places.drains) {
    if (!drain.port || (work.complete && !carries_host_traffic(plan.fabric(), plan.routes->tables, drain.port)))
      continue;
    missing.push_back({Unapplied::Part::Place, drain.subject,
                       work.complete
                           ? drain.place.words() + " still carries traffic that has no other way" + past_silent
                           : drain.place.words() + " may still carry traffic"});
  }
}

void Programmer::note_missing_settings(const Plan& plan, const PortWriter& ports,
                                       std::vector<Unapplied>& missing) const {
  const auto note = [&](std::string words) { missing.push_back({Unapplied::Part::Settings, "", std::move(words)}); };
  const auto note_ports = [&](std::string_view what, const std::vector<PortKey>& keys) {
    std::vector<std::string> names;
    for (const PortKey key : keys) {
      if (is_running(survey_, key)) names.push_back(survey_.name(key));
    }
    if (!names.empty()) note(fmt::format("{} {}", what, list_some(names, kMostPortsNamed)));
  };
  if (plan.intent->keeps_memberships()) {
    note(
        "the ports keep the memberships that the last master left. If this manager's file is right, run "
        "`weft reload --force`");
  }
  if (!plan.intent->key_stored) note("the new M_Key is not stored yet, so no port may get it");
  note_ports("the address or M_Key has not been acknowledged by", ports.unsettled());
  if (!plan.policy || applied_.policy != plan.policy) return note("the partitions have not been written yet");
  note_ports("the P_Keys or VL tables have not been acknowledged by", policy_writer_.unconfirmed());
  note_ports("the P_Key table cannot hold the partitions of", policy_writer_.incapable());
  if (!plan.policy->open()) {
    note_ports("the P_Keys are unknown of the silent device on",
               {survey_.silent_neighbours.begin(), survey_.silent_neighbours.end()});
  }
}

std::vector<std::string> Programmer::policy_problems() const {
  std::vector<std::string> problems = policy_writer_.problems();
  if (applied_.policy) std::ranges::copy(applied_.policy->warnings(), std::back_inserter(problems));
  if (const auto& intent = applied_.policy_intent;
      intent && !intent->tenants->empty() && !intent->settings->keys.protect())
    problems.emplace_back(
        "Any host can let itself into a tenant, since the configuration has no `keys` that protect it.");
  return problems;
}

}  // namespace weft::sm
