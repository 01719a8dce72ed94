#include "campaign/trial.h"

#include "campaign/awkward_firmware.h"
#include "campaign/cable_technician.h"
#include "campaign/historian.h"
#include "campaign/maintenance_crew.h"
#include "campaign/membership_witness.h"
#include "campaign/operator.h"
#include "campaign/provisioner.h"
#include "campaign/repair_witness.h"
#include "campaign/scheduler.h"
#include "campaign/site.h"
#include "campaign/stock_keeper.h"
#include "campaign/storage_admin.h"
#include "campaign/witness.h"

namespace weft::testing {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr int kFaultsInATrial = 12;
constexpr auto kTimeToRecover = seconds(180);
/// How long planning, a disk write or the reading of a file takes.
constexpr std::array kOffloadDelays{milliseconds(1), milliseconds(1), milliseconds(20), milliseconds(200)};
constexpr auto kTakeoverTimeout = seconds(5);
/// A trap may be lost with the cable that it reports, and then the next light sweep finds the fault. The rest is for
/// one pass, with its timeouts and its planning.
constexpr auto kTimeToRepair = seconds(10) + seconds(3);
/// Once the master has been told, the way to that switch may lead over the dead cable, and cost one request's retries.
constexpr auto kRepairOnceTold = milliseconds(1000);
constexpr int kOffloadsInARepair = 5, kAnswersInARepair = 30;
/// In a storm, further cables on the way may be dead unheard of. On a spoilt wire, traps and requests take several
/// tries.
constexpr auto kRepairInAStorm = seconds(2), kRepairOnASpoiltWire = seconds(5);

class Trial {
 public:
  Trial(uint32_t seed, Detail detail) : site_(seed, detail != Detail::None), operator_(site_, memberships_, set_up()) {
    hire_actors();
    set_filter({});
    witness_.lids_are_remembered = site_.seats.size() == 1;
    rig_.network.observe_sets([this, detail](const sim::AppliedSet& set) {
      if (detail == Detail::Writes) {
        site_.say(fmt::format("    {} sets {:#x}/{:#x} on {}: {:02x}", site_.name(set.sender), set.attribute,
                              set.modifier, site_.name(set.target), fmt::join(std::span(set.data).first(44), "")));
      }
      for (IpoibHost& host : site_.hosts) {
        if (host.port == set.target && set.attribute == mad::attribute::kPKeyTable) host.note_new_pkeys();
      }
      witness_.judge(set);
      memberships_.judge(set);
      provisioner_.judge(set);
      scheduler_.judge(set);
      for (const auto& actor : actors_) actor->note_set(set);
    });
  }

  ~Trial() { site_.seats.clear(); }  // They may speak as they end.

  TrialResult run() {
    if (!site_.calm) spoil_the_wire();
    for (Seat& seat : site_.seats) operator_.start(seat);
    if (site_.calm) recover();
    uint64_t faults = 0;
    for (; faults < kFaultsInATrial && site_.breach.empty(); ++faults) site_.calm ? strike_once() : strike_in_a_storm();
    if (!site_.calm && site_.breach.empty()) end_the_storm();
    wind_up();
    return {site_.breach, faults, witness_.writes_judged(), site_.orders_acknowledged,
            memberships_.excused() || provisioner_.excused()};
  }

 private:
  bool chance(uint32_t percent) { return site_.chance(percent); }

  void set_filter(const std::function<sim::Verdict(sim::Transit&)>& filter) {
    rig_.network.set_filter([this, filter](sim::Transit& transit) {
      const sim::Verdict verdict = filter ? filter(transit) : sim::Verdict::Pass;
      if (verdict == sim::Verdict::Drop) return verdict;
      repairs_.hear(transit);
      witness_.hear(transit);
      return verdict;
    });
  }

  /// Seats the managers, and returns the part of their configuration that never changes.
  std::string set_up() {
    add_seat(rig_.network.default_port());
    for (int more = 0; more < 2 && !site_.calm && chance(more == 0 ? 75 : 20); ++more)
      add_seat(site_.pick(site_.hosts).port);
    site_.replicated = site_.seats.size() > 1 && chance(80);
    draw_features();
    const Duration offload_delay = site_.pick(kOffloadDelays);
    rig_.loop.set_offload_delay(offload_delay);
    site_.lan.delay = [this] { return microseconds(100 + site_.draws.below(chance(5) ? 300'000 : 1000)); };
    site_.say(fmt::format("{}, {}, {} managers{}, offloads take {} ms", site_.shape, site_.calm ? "calm" : "storm",
                          site_.seats.size(), site_.replicated ? " as peers" : "", offload_delay / milliseconds(1)));

    firmware_ = draw_awkward_firmware(site_, site_.calm);
    repairs_.bound = kRepairOnceTold + kOffloadsInARepair * offload_delay + kAnswersInARepair * site_.slowest_agent;
    repairs_.refused_port = firmware_.refused_port;
    // Any bytes make a P_Key table, so garbled ones are believed until the audit.
    std::string yaml = fmt::format("manager: {{takeover_timeout: {}s, conservative: {}{}}}\n", kTakeoverTimeout.count(),
                                   firmware_.conservative, site_.garbled ? ", audit_interval: 60s" : "");
    if (site_.features.tenants || chance(25)) yaml += "keys: {secret_file: secret}\n";
    if (site_.features.quarantine) yaml += CableTechnician::kYaml;
    if (site_.features.storage) yaml += StorageAdmin::yaml(site_);
    if (site_.replicated) {
      std::vector<std::string> hosts;
      for (const Seat& seat : site_.seats) hosts.push_back(seat.host);
      yaml += fmt::format("replication: {{listen: '0.0.0.0:9317', peers: [{}], secret_file: secret}}\n",
                          fmt::join(hosts, ", "));
    }
    return yaml;
  }

  /// Each part by itself, so that every mixture comes up, and in one seed of eight all together. Managers that are not
  /// peers promise nothing of these orders.
  void draw_features() {
    if (site_.seats.size() > 1 && !site_.replicated) return;
    const bool all = site_.draws.below(8) == 0;
    std::vector<std::string> names;
    const auto draw = [&](const char* name, uint32_t percent) {
      const bool drawn = chance(percent) || all;
      if (drawn) names.emplace_back(name);
      return drawn;
    };
    site_.features = {draw("tenants", 35),   draw("jobs", 35),    draw("quarantine", 20), draw("maintenance", 35),
                      draw("inventory", 35), draw("storage", 25), draw("history", 20)};
    site_.say(fmt::format("with [{}]", fmt::join(names, ", ")));
    for (Seat& seat : site_.seats) {
      seat.polls_counters = site_.features.quarantine;
      seat.records_history = site_.features.history;
    }
  }

  void hire_actors() {
    const Features& features = site_.features;
    if (features.quarantine) actors_.push_back(std::make_unique<CableTechnician>(site_));
    if (features.maintenance) actors_.push_back(std::make_unique<MaintenanceCrew>(site_, operator_));
    if (features.inventory) actors_.push_back(std::make_unique<StockKeeper>(site_));
    if (features.storage) actors_.push_back(std::make_unique<StorageAdmin>(site_, provisioner_));
    if (features.history) actors_.push_back(std::make_unique<Historian>(site_));
  }

  void add_seat(PortKey port) {
    if (site_.has_seat(port)) return;
    const auto listener = [this, port](const std::string& kind, const std::string& words) {
      if (site_.verbose) site_.say(fmt::format("  {} {} {}", site_.name(port), kind, words));
      witness_.hear_event(kind, words);
      if (kind == "link_quarantined" || kind == "link_on_trial" || kind == "quarantine_refused") ++site_.route_moves;
      if (kind == "master") note_term(*std::ranges::find(site_.seats, port, &Seat::port));
    };
    site_.seats.emplace_back(rig_.loop, rig_.network, port, site_.draws.below(3), listener, &site_.lan);
  }

  void note_term(const Seat& seat) {
    memberships_.note_term(seat);
    provisioner_.note_term(seat);
  }

  /// The next fault meets the moves at any point of their way.
  void move_servers() {
    for (uint32_t moves = site_.features.tenants ? site_.draws.below(4) : 0; moves > 0; --moves) {
      provisioner_.move();
      if (chance(30)) pass_some_of_a_pass(4, true);
      if (chance(30)) site_.pass(milliseconds(site_.draws.below(600)));
    }
  }

  /// The next fault meets the jobs' writes at any point too.
  void schedule_jobs() {
    if (site_.features.jobs && site_.calm) scheduler_.order_at_rest();
    for (uint32_t orders = site_.features.jobs ? site_.draws.below(3) : 0; orders > 0; --orders) {
      scheduler_.order();
      if (chance(50)) pass_some_of_a_pass(4, true);
      if (chance(30)) site_.pass(milliseconds(site_.draws.below(600)));
    }
  }

  /// And the next fault meets these at any point, too.
  void let_others_act() {
    for (const auto& actor : actors_) {
      if (!chance(60)) continue;
      actor->act();
      if (chance(30)) site_.pass(microseconds(site_.draws.below(chance(50) ? 5000 : 600'000)));
    }
  }

  void wind_up() {
    witness_.stop_guarding();
    site_.ending = true;
    for (int orders = 0; orders < 3 && site_.features.jobs; ++orders) scheduler_.order_at_rest();
    if (site_.features.jobs) scheduler_.end_all();
    if (site_.features.jobs || (site_.calm && site_.features.history)) recover();
  }

  /// Up to 10% loss, and replies that come twice, late, or make no sense.
  void spoil_the_wire() {
    const double loss = chance(40) ? 0 : site_.draws.below(101) / 1000.0;
    const uint32_t oddities = site_.draws.below(4);
    repairs_.bound += kRepairInAStorm + (loss > 0 || oddities > 0 ? kRepairOnASpoiltWire : seconds(0));
    if (site_.garbled) repairs_.bound += kTimeToRecover / 2;  // A garbled table is believed until the audit.
    site_.say(fmt::format("loss {}, oddities {}%", loss, oddities));
    rig_.network.set_faults({.loss = loss, .nonsense = oddities / 100.0, .garbage = site_.garbled ? 0.02 : 0});
    set_filter([this, oddities](sim::Transit& transit) {
      if (!transit.is_reply()) return sim::Verdict::Pass;
      if (chance(oddities)) transit.delay += milliseconds(site_.draws.below(500));
      return chance(oddities) ? sim::Verdict::Duplicate : sim::Verdict::Pass;
    });
  }

  // Faults of the hardware.

  void note_outage(PortKey place, bool over) {
    repairs_.note_fault();
    if (!over) witness_.note_fault(place);
    for (const auto& actor : actors_) actor->note_outage(place, over);
  }

  void toggle(PortKey cable) {
    const bool mend = site_.unplugged.erase(cable) != 0;
    note_outage(cable, mend);
    site_.say((mend ? "plug " : "unplug ") + site_.name(cable));
    if (mend) return rig_.network.plug(cable);
    site_.unplugged.insert(cable);
    rig_.network.unplug(cable);
  }

  void toggle_power(Guid node) {
    const bool mend = site_.powerless.erase(node) != 0;
    note_outage({node}, mend);
    site_.say((mend ? "power on " : "power off ") + site_.name({node}));
    if (mend) {
      site_.powered_on[node] = rig_.loop.now();
      return rig_.network.power_on(node);
    }
    site_.powerless.insert(node);
    rig_.network.power_off(node);
    witness_.note_reboot(node);
    memberships_.note_reboot(node);
    provisioner_.note_reboot(node);
  }

  void reboot(Guid node) {
    for (Seat& seat : site_.seats) {
      if (seat.port.node == node) crash(seat);
    }
    toggle_power(node);
    toggle_power(node);
  }

  void split() {
    const Fabric& cabling = site_.cabling;
    std::set<NodeIndex> half;
    for (const uint32_t index : site_.draws.sample(cabling.switch_count(), cabling.switch_count() / 2))
      half.insert(index);
    for (const PortKey cable : site_.trunks) {
      const PortRef end = cabling.find(cable);
      if (half.contains(end.node) != half.contains(cabling.port(end).peer.node) && !site_.unplugged.contains(cable)) {
        toggle(cable);
      }
    }
  }

  void damage() {
    const uint32_t kind = site_.draws.below(15);
    if (kind < 4 && !site_.unplugged.empty()) return toggle(site_.pick(site_.unplugged));
    if (kind < 9) return toggle(site_.pick(site_.trunks));
    if (kind < 11) return toggle(site_.pick(site_.host_cables));
    if (kind < 13)
      return toggle_power(!site_.powerless.empty() && chance(70) ? site_.pick(site_.powerless) : site_.any_switch());
    reboot(chance(50) ? site_.any_switch() : site_.pick(site_.hosts).port.node);
  }

  void mend_everything() {
    while (!site_.powerless.empty()) toggle_power(*site_.powerless.begin());
    while (!site_.unplugged.empty()) toggle(*site_.unplugged.begin());
  }

  /// Some damage may stay, as long as the managers have a subnet and it is the same one.
  void keep_a_manager_attached() {
    const auto piece = rig_.piece_with(site_.seats.front().port);
    const auto elsewhere = [&](const Seat& seat) { return piece->find_node(seat.port.node) == kNoNode; };
    if (piece->switch_count() == 0 || std::ranges::any_of(site_.seats, elsewhere)) mend_everything();
  }

  // Faults of the managers.

  void crash(Seat& seat) {
    if (seat.running()) site_.say("crash on " + site_.name(seat.port));
    seat.crash();
  }

  void freeze(Seat& seat) {
    if (seat.running()) site_.say("freeze on " + site_.name(seat.port));
    site_.peers_parted = true;
    seat.freeze();
  }

  void thaw(Seat& seat) {
    if (!seat.frozen()) return;
    site_.say("thaw on " + site_.name(seat.port));
    if (seat.is_master()) note_term(seat);
    site_.last_thaw = rig_.loop.now();
    operator_.note_thaw(seat);
    seat.thaw();
  }

  /// The master dies or stands still, and mostly another has the time to take over.
  void fail_over(bool frozen) {
    Seat* master = site_.master();
    if (master == nullptr) return;
    frozen ? freeze(*master) : crash(*master);
    if (chance(70)) site_.pass_until([this] { return site_.master() != nullptr; }, 2 * kTakeoverTimeout);
  }

  void toggle_lan(const Seat& seat) {
    const bool mend = off_the_lan_.erase(&seat) != 0;
    site_.say(fmt::format("the peers' network {} {}", mend ? "has again" : "loses", site_.name(seat.port)));
    if (mend) return site_.lan.reconnect(seat.host);
    off_the_lan_.insert(&seat);
    site_.peers_parted = true;
    site_.lan.cut_off(seat.host);
  }

  // Orders that meet a pass.

  /// Runs until up to `most` more SMPs have been answered or carried out, which is some point of a pass.
  void pass_some_of_a_pass(uint32_t most, bool only_sets) {
    const auto count = [&] { return rig_.network.stats().sets + (only_sets ? 0 : rig_.network.stats().gets); };
    const uint64_t last = count() + site_.draws.below(most);
    site_.pass_until([&] { return count() > last; }, seconds(1));
  }

  /// A host comes up, and goes down again under the pass that also has the reload to carry out.
  void reload_while_a_host_boots(bool only_master) {
    const PortKey host = site_.pick(site_.hosts).port;
    if (site_.has_seat(host)) return operator_.edit_and_reload(only_master);
    reboot(host.node);
    if (chance(50)) pass_some_of_a_pass(20, false);
    operator_.edit_and_reload(only_master);
    pass_some_of_a_pass(8, true);
    toggle_power(host.node);
    site_.pass(milliseconds(site_.draws.below(2000)));
    toggle_power(host.node);
  }

  /// The first pass that has the order to carry out fails, since no Set arrives for a while.
  void order_into_silence(bool rebalance) {
    site_.say("Sets are lost for a while");
    repairs_.excuse(true);
    set_filter([](sim::Transit& transit) {
      return transit.smp().header.method == mad::Method::Set ? sim::Verdict::Drop : sim::Verdict::Pass;
    });
    rebalance ? operator_.rebalance() : operator_.edit_and_reload(false);
    site_.pass(milliseconds(500 + site_.draws.below(2500)));
    set_filter({});
    repairs_.excuse(false);
  }

  // The two kinds of seed.

  void strike_once() {
    witness_.stop_guarding();
    schedule_jobs();
    move_servers();
    let_others_act();
    const uint32_t kind = site_.draws.below(24);
    if (kind < 14) {
      damage();
      keep_a_manager_attached();
    }
    if (kind == 14 || kind == 15) operator_.drain_or_undrain();
    if (kind == 16) operator_.rebalance();
    if (kind == 17) operator_.edit_and_reload(false);
    if (kind == 18) crash(site_.seats.front());
    if (kind <= 18) witness_.guard_working_paths();
    if (kind == 19) operator_.disable_or_enable();
    if (kind == 20 || kind == 21) reload_while_a_host_boots(false);
    if (kind >= 22) order_into_silence(kind == 22);
    if (kind < 14 && site_.master() != nullptr) await_repair();
    recover();
    if (kind == 16 || kind == 22) operator_.repeat_rebalance();
  }

  void await_repair() {
    const TimePoint deadline = rig_.loop.now() + kTimeToRepair;
    const PortKey manager = site_.seats.front().port;
    for (Duration step = milliseconds(100); site_.breach.empty(); step *= 2) {
      site_.pass(std::min(step, deadline - rig_.loop.now()));
      const std::string fault = rig_.fault_under(manager);
      if (fault.empty()) return;
      if (rig_.loop.now() >= deadline) site_.accuse("the repair takes too long: " + fault);
    }
  }

  void strike_in_a_storm() {
    site_.pass(chance(50) ? microseconds(site_.draws.below(5000)) : milliseconds(site_.draws.below(4000)));
    for (Seat& seat : site_.seats) {
      if (chance(50)) operator_.start(seat);
      if (chance(30)) thaw(seat);
      if (off_the_lan_.contains(&seat) && chance(30)) toggle_lan(seat);
    }
    schedule_jobs();
    move_servers();
    let_others_act();
    const uint32_t kind = site_.draws.below(31);
    if (kind == 30) return freeze(site_.pick(site_.seats));
    if (kind == 0) return split();
    if (kind == 1) return mend_everything();
    if (kind == 2) return operator_.hand_over();
    if (kind == 3) return stop(site_.pick(site_.seats));
    if (kind == 4) return crash(site_.pick(site_.seats));
    if (kind < 8) return fail_over(kind != 5);
    if (kind == 8 && site_.replicated) return toggle_lan(site_.pick(site_.seats));
    if (kind < 19) damage();
    if (kind >= 19 || chance(20)) {
      if (kind < 19) pass_some_of_a_pass(60, false);
      give_an_order();
    }
    if (!chance(20)) return;
    pass_some_of_a_pass(30, true);
    Seat* master = site_.master();
    if (master != nullptr) chance(75) ? crash(*master) : fail_over(true);
  }

  void give_an_order() {
    const uint32_t kind = site_.draws.below(12);
    if (kind < 3) return operator_.drain_or_undrain();
    if (kind < 5) return operator_.disable_or_enable();
    if (kind < 6) return operator_.rebalance();
    kind < 10 ? operator_.edit_and_reload(chance(50)) : reload_while_a_host_boots(chance(50));
  }

  void stop(Seat& seat) {
    site_.say("stop on " + site_.name(seat.port));
    seat.stop();
  }

  void end_the_storm() {
    site_.pass(milliseconds(site_.draws.below(2000)));
    site_.say("the storm ends");
    repairs_.note_fault();
    repairs_.refused_port = {};
    mend_refused_port(site_, firmware_, !site_.unplugged.contains(firmware_.refused_port));
    rig_.network.set_faults({});
    set_filter({});
    for (Seat& seat : site_.seats) thaw(seat);
    for (const Seat& seat : site_.seats) {
      if (off_the_lan_.contains(&seat)) toggle_lan(seat);
    }
    recover();
    if (!site_.breach.empty() || !operator_.must_reconcile()) return;
    operator_.reconcile();
    recover();
  }

  /// Gives the managers their time, and then accuses them of what is still wrong.
  void recover() {
    const TimePoint deadline = rig_.loop.now() + kTimeToRecover;
    std::string fault;
    for (int sound = 0; sound < 2 && site_.breach.empty(); sound = fault.empty() ? sound + 1 : 0) {
      if (rig_.loop.now() > deadline && !fault.empty()) return site_.accuse(fault);
      keep_a_manager_attached();
      for (Seat& seat : site_.seats) operator_.start(seat);
      site_.pass(milliseconds(1100));
      const bool in_sync = !site_.replicated || peers_are_in_sync();
      fault = present_fault();
      if (fault.empty() && !in_sync) fault = "the peers are not in sync";
    }
    site_.peers_parted = false;
  }

  bool peers_are_in_sync() {
    const auto agreeing = std::make_shared<size_t>(0);
    for (const Seat& seat : site_.seats) {
      if (seat.running()) seat.ask_whether_in_sync([agreeing](bool in_sync) { *agreeing += in_sync ? 1 : 0; });
    }
    site_.pass(milliseconds(1));
    return *agreeing == site_.seats.size();
  }

  std::string present_fault() {
    const auto masters = std::ranges::count_if(site_.seats, &Seat::is_master);
    if (masters != 1) return fmt::format("{} masters", masters);
    std::string fault = rig_.fault_under(site_.master()->port);
    if (fault.empty() && site_.master()->status().busy) fault = "the master does not come to rest";
    if (fault.empty()) fault = operator_.lost_order();
    if (fault.empty()) fault = provisioner_.lost_move();
    if (fault.empty()) fault = scheduler_.lost_job();
    if (fault.empty() && !operator_.must_reconcile()) fault = tenant_fault();
    for (const auto& actor : actors_) {
      if (fault.empty()) fault = site_.master() != nullptr ? actor->fault_at_rest(*site_.master()) : "no master";
    }
    return fault.empty() && site_.master() == nullptr ? "no master" : fault;
  }

  /// A tenant's broadcast reaches each of its other hosts once, and not even a forged packet reaches the other tenant.
  std::string tenant_fault() {
    const auto piece = rig_.piece_with(site_.master()->port);
    std::map<sm::PKey, std::vector<const IpoibHost*>> tenants;
    for (const IpoibHost& host : site_.hosts) {
      if (piece->find_node(host.port.node) == kNoNode) continue;
      if (host.group == kNoLid) return site_.name(host.port) + " has not joined its broadcast group";
      tenants[host.key].push_back(&host);
    }
    for (auto& [key, members] : tenants) {
      const IpoibHost& sender = *site_.pick(members);
      std::vector<PortKey> expected;
      for (const IpoibHost* member : members) {
        if (member != &sender) expected.push_back(member->port);
      }
      std::ranges::sort(expected);
      const sim::Delivery delivery = rig_.network.deliver({sender.port, sender.group, key});
      if (delivery.receivers != expected || delivery.loss == sim::Loss::Loop) {
        return fmt::format("the broadcast of {} reaches {} hosts, not {}", site_.name(sender.port),
                           delivery.receivers.size(), expected.size());
      }
      for (auto& [other, strangers] : tenants) {
        const sim::DataPacket forged{sender.port, rig_.lid(site_.pick(strangers)->port), other, 0, true};
        if (other != key && rig_.network.deliver(forged).loss == sim::Loss::None) {
          return site_.name(sender.port) + " reaches the other tenant";
        }
      }
    }
    return "";
  }

  Site site_;
  Rig& rig_ = site_.rig;
  Witness witness_{site_};
  RepairWitness repairs_{site_};
  MembershipWitness memberships_{site_};
  Provisioner provisioner_{site_};
  Firmware firmware_;
  Scheduler scheduler_{site_};
  Operator operator_;
  std::vector<std::unique_ptr<Actor>> actors_;
  std::set<const Seat*> off_the_lan_;
};

}  // namespace

TrialResult run_trial(uint32_t seed, Detail detail) {
  try {
    return Trial(seed, detail).run();
  } catch (const std::exception& error) {
    return {fmt::format("uncaught exception: {}", error.what())};
  }
}

}  // namespace weft::testing
