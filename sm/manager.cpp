// The states of a manager, and the moves between them. Each state runs one activity, which a move replaces.

#include "sm/manager.h"

#include <fmt/format.h>

#include <mutex>

#include "sm/master.h"
#include "sm/narrator.h"
#include "sm/sweep.h"

namespace weft::sm {
namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(500);
constexpr auto kPortRetry = std::chrono::seconds(1);
constexpr auto kNudgeInterval = std::chrono::seconds(10);
/// How long a master holds its writes while a lesser master gives way.
constexpr auto kRivalPatience = std::chrono::seconds(15);
// A view that no trap keeps fresh is read whole, at no more than this many SMPs a second on average.
constexpr int kStandbySmpRate = 400;
constexpr int kObserverSmpRate = 4000;

std::string describe(const PeerManager& peer) {
  return fmt::format("{} ({}, priority {})", peer.name, to_string(peer.guid), peer.priority);
}

bool same_manager(const PeerManager& a, const PeerManager& b) {
  return std::tie(a.guid, a.name, a.lid, a.priority, a.state, a.answering, a.key_matches) ==
         std::tie(b.guid, b.name, b.lid, b.priority, b.state, b.answering, b.key_matches);
}

}  // namespace

class Manager::Core {
 public:
  Core(mad::Transactor& transactor, Ledger& ledger, Settings settings, EventSink events)
      : context(transactor, ledger, std::move(settings), std::move(events)),
        election(context, [this](Control control, Guid sender) { obey(control, sender); }),
        since(context.loop.wall_time()),
        move_(context.loop) {}

  ~Core() { halt(); }

  void start() {
    for (const mad::Class smp_class : {mad::Class::Directed, mad::Class::LidRouted}) {
      if (!context.settings.observe) context.transactor.serve(smp_class, [this](const mad::Packet& p) { receive(p); });
    }
    begin(activity_, discover());
    begin(watching_, watch_managers());
  }

  void stop(std::function<void()> stopped) {
    const bool was_master = master != nullptr;
    move_.cancel();
    master.reset();
    watching_ = {};
    handing_over_ = {};
    stopping_ = true;
    begin(activity_, leave(was_master, std::move(stopped)));
  }

  void hand_over(Done done) {
    const auto successor = election.successor(true);
    if (!successor || handing_over_.running()) {
      return answer(std::move(done),
                    {false, "no standby with our SM_Key is ready to take over; start one, and see `weft status`"});
    }
    begin(handing_over_, give_way(*successor, "the operator asked for a handover", true, std::move(done)));
  }

  void answer(Done done, CommandResult result) {
    context.loop.post([done = std::move(done), result = std::move(result)] { done(result); });
  }

  /// False, with `done` told why, unless this manager runs the subnet.
  bool can_command(Done& done) {
    if (master && master->ready()) return true;
    const auto other = election.master();
    answer(std::move(done),
           {false, context.settings.observe ? "this weftd only observes; restart it without --observe to make changes"
                   : master || !other
                       ? "the subnet is not up yet; see `weft status`, and try again"
                       : fmt::format("this manager is not master; run the command on {}", describe(*other))});
    return false;
  }

  /// Runs a pass for a change to the ledger, and answers once the routes are written and the change is stored.
  void carry_out(CommandResult change, Done done) {
    if (!change.ok) return answer(std::move(done), std::move(change));
    master->command(change.message, false, [&ledger = context.ledger, done = std::move(done)](CommandResult result) {
      ledger.flush([done, result](bool stored) {
        done(stored ? result
                    : CommandResult{
                          false, result.message + ". It is not stored, so a restart would undo it; see `weft status`"});
      });
    });
  }

  std::shared_ptr<const Snapshot> snapshot() const {
    const std::lock_guard lock(snapshot_mutex_);
    return snapshot_;
  }

  void refresh_view(Done done) {
    context.agenda.request().everything = true;
    view_waiters_.push_back(std::move(done));
  }

  bool ready() const { return master ? master->ready() : view_is_whole_; }
  bool busy() const { return master ? master->busy() : sweeping_ || move_.pending(); }

  Context context;
  Election election;
  std::unique_ptr<Master> master;
  mad::WallTime since;
  std::vector<std::function<void(std::shared_ptr<const Snapshot>)>> watchers;

 private:
  static void begin(mad::Task& slot, mad::Task task) {
    slot = std::move(task);
    slot.start();
  }

  void halt() {
    master.reset();
    context.transactor.serve(mad::Class::Directed, {});
    context.transactor.serve(mad::Class::LidRouted, {});
    if (std::exchange(claimed_, false)) context.transactor.transport().claim_manager(false);
  }

  void receive(const mad::Packet& packet) {
    const mad::Method method = mad::Smp::from(packet.bytes).header.method;
    if (method == mad::Method::Trap && master) master->receive_trap(packet);
    if (method == mad::Method::Get || method == mad::Method::Set) election.receive(packet);
  }

  /// From the loop, since the caller may belong to the state that ends.
  void move_to(ManagerState state, std::string why) {
    if (stopping_) return;
    move_.start({}, [this, state, why = std::move(why)] { enter(state, why); });
  }

  void enter(ManagerState state, const std::string& why) {
    const bool fresh = election.state == ManagerState::Discovering && !sweeping_;
    activity_ = {};
    master.reset();
    context.survey.retrace();  // A sweep that is cut short leaves paths half made.
    sweeping_ = false;
    waiting_since_.reset();
    rival_since_.reset();
    std::erase_if(context.alarms, [](const auto& alarm) { return alarm.first != "storage"; });
    context.survey.quiet = true;
    election.state = state;
    election.resting &= state == ManagerState::Standby;
    since = context.loop.wall_time();
    ++context.stats.state_changes;
    context.tell(Severity::Info, std::string(to_string(state)), "", why, fmt::format("became {}", to_string(state)));
    if (!fresh) context.agenda.request().everything = true;
    if (state == ManagerState::Master) {
      Master::Hooks hooks{[this](std::shared_ptr<Snapshot> made) { publish(std::move(made)); },
                          [this] { return decide_as_master(); }};
      master = std::make_unique<Master>(context, election, std::move(hooks));
      for (Done& done : std::exchange(view_waiters_, {})) master->command("swept", false, std::move(done));
    } else {
      begin(activity_, state == ManagerState::Discovering ? discover() : keep_view());
    }
  }

  mad::Task sweep(Stance stance) {
    sweeping_ = true;
    Scope scope = context.agenda.take();
    const bool everything = scope.everything;
    const mad::TimePoint began = context.loop.now();
    const uint64_t sent_before = context.transactor.stats().gets;
    Sweep reader(context.transactor, context.survey, context.keys, stance);
    co_await reader.run(std::move(scope));
    if (everything) {
      ++context.stats.full_sweeps;
      context.stats.last_sweep = context.loop.now() - began;
      sweep_cost_ = context.transactor.stats().gets - sent_before;
    }
    if (election.has_strangers()) co_await election.poll();
    sweeping_ = false;
  }

  mad::Task discover() {
    view_is_whole_ = false;
    const bool observing = context.settings.observe;
    for (;;) {
      std::string trouble = claim_port();
      if (trouble.empty()) {
        context.agenda.request().everything = true;
        co_await sweep(observing ? Stance::Observer : Stance::Candidate);
        trouble = port_trouble();
      }
      context.alarm("local_port", trouble);
      if (trouble.empty()) break;
      co_await mad::sleep_for(context.loop, kPortRetry);
    }
    if (observing) {
      move_to(ManagerState::NotActive, "observing only");
    } else if (const auto other = election.master()) {
      move_to(ManagerState::Standby, describe(*other) + " is master");
    } else if (const auto better = election.contender(); better && election.outranks_us(*better)) {
      move_to(ManagerState::Standby, describe(*better) + " outranks this manager");
    } else {
      move_to(ManagerState::Master, "no other manager is master");
    }
  }

  std::string claim_port() {
    try {
      if (!context.settings.observe && !claimed_) context.transactor.transport().claim_manager(true);
      claimed_ = !context.settings.observe;
      return "";
    } catch (const Error& error) {
      return error.what();
    }
  }

  std::string port_trouble() {
    const Survey& survey = context.survey;
    const mad::LocalPort port = context.transactor.transport().local_port();
    const std::string name = fmt::format("{}:{}", port.device, raw(port.number));
    if (survey.connected()) return "";
    if (survey.root() == nullptr || !survey.root()->info_known(survey.own_port().port)) {
      return name + " does not answer management packets. Check its M_Key, and that it is a physical InfiniBand port";
    }
    if (survey.root()->model.port(survey.own_port().port).state != PortState::Down) {
      return "the device cabled to " + name + " does not answer. Check its power and its M_Key";
    }
    return name + " has no link. Check its cable, or choose another port with --port; waiting for it to come up";
  }

  /// A standby's or an observer's activity.
  mad::Task keep_view() {
    const bool observing = context.settings.observe;
    mad::Timer refresh(context.loop);
    std::optional<uint64_t> published;
    for (;;) {
      if (context.agenda.due()) {
        std::vector<Done> waiters =
            context.agenda.request().everything ? std::exchange(view_waiters_, {}) : std::vector<Done>{};
        const mad::TimePoint began = context.loop.now();
        co_await sweep(observing ? Stance::Observer : Stance::Standby);
        narrate(context, std::exchange(context.survey.changes, {}), "", context.loop.now() - began);
        for (Done& done : waiters) answer(std::move(done), {true, "read every port again"});
      }
      if (!context.survey.connected()) co_return move_to(ManagerState::Discovering, "the local port lost its link");
      if (std::exchange(published, context.survey.version()) != context.survey.version()) publish_view();
      view_is_whole_ = true;
      context.survey.quiet = !observing;  // The master tells what happens.
      decide_as_standby();
      if (!refresh.pending()) {
        const std::chrono::seconds paced(sweep_cost_ / (observing ? kObserverSmpRate : kStandbySmpRate));
        refresh.start(std::max<mad::Duration>(context.settings.sweep_interval, paced),
                      [this] { context.agenda.request().everything = true; });
      }
      co_await context.agenda.wait();
    }
  }

  void publish_view() {
    const auto view = std::make_shared<Snapshot>();
    view->fabric = context.survey.freeze(LidView::Found);
    context.survey.fill(*view);
    if (!context.settings.observe) view->tables = Tables::empty_for(*view->fabric);
    view->problem.fabric = view->fabric;
    for (const PortKey port : context.survey.managers) {
      if (const PortRef manager = view->fabric->find(port)) view->problem.managers.push_back(manager);
    }
    view->drained = Maintenance(context).drained();
    publish(view);
  }

  void publish(std::shared_ptr<Snapshot> made) {
    made->generation = ++generation_;
    made->routing = context.settings.routing;
    made->subnet_prefix = context.settings.subnet_prefix;
    made->self = election.self();
    made->managers = election.peers();
    std::shared_ptr<const Snapshot> replaced = made;
    {
      const std::lock_guard lock(snapshot_mutex_);
      snapshot_.swap(replaced);
    }
    alarm_about_nodes(context, *made);
    for (const auto& watcher : watchers) watcher(made);
  }

  mad::Task watch_managers() {
    for (;;) {
      co_await mad::sleep_for(context.loop, kPollInterval);
      const std::string& failure = context.ledger.failure();
      context.alarm("storage",
                    failure.empty() ? "" : "repairs go on, but new ports wait for their LIDs to be stored: " + failure);
      if (election.state == ManagerState::Discovering) continue;
      co_await election.poll();
      if (master) {
        decide_as_master();
      } else {
        decide_as_standby();
      }
      const auto last = snapshot();
      if (last && !std::ranges::equal(last->managers, election.peers(), same_manager)) {
        publish(std::make_shared<Snapshot>(*last));
      }
    }
  }

  void decide_as_standby() {
    if (election.state != ManagerState::Standby || move_.pending()) return;
    const mad::TimePoint now = context.loop.now();
    const auto other = election.master();
    context.alarm("foreign_master", other ? foreign_master_warning(*other) : "");
    if (other) {
      waiting_since_.reset();
      last_master_ = *other;
      if (!election.outranks_us(*other) && !election.resting && other->key_matches && now >= next_nudge_) {
        next_nudge_ = now + kNudgeInterval;
        election.nudge(*other);
      }
      return;
    }
    if (!context.survey.connected()) return;
    const auto better = election.contender();
    if (better && election.outranks_us(*better) &&
        now - waiting_since_.emplace(waiting_since_.value_or(now)) < context.settings.takeover_timeout) {
      return;
    }
    move_to(ManagerState::Master,
            last_master_ ? describe(*last_master_) + " is no longer master" : "no other manager is master");
  }

  static std::string foreign_master_warning(const PeerManager& other) {
    if (!other.key_matches) return describe(other) + " is master, with another SM_Key. Give both the same, or stop it";
    return other.on_switch ? "the built-in manager of switch " + describe(other) +
                                 " is master. Disable it on the switch, or raise this manager's priority"
                           : "";
  }

  /// Whether this master may write.
  bool decide_as_master() {
    if (move_.pending() || handing_over_.running()) return false;
    if (!context.survey.connected()) {
      move_to(ManagerState::Discovering, "the local port lost its link");
      return false;
    }
    const mad::TimePoint now = context.loop.now();
    const auto rival = election.master();
    const bool stubborn = rival && (!rival->key_matches || (rival_since_ && now - *rival_since_ > kRivalPatience));
    context.alarm(
        "two_masters",
        stubborn ? describe(*rival) + " is master too, and does not give way. Stop it, or give both one SM_Key" : "");
    if (rival && rival->key_matches && election.outranks_us(*rival)) {
      begin(handing_over_, give_way(*rival, describe(*rival) + " is master too, and outranks this manager", false, {}));
      return false;
    }
    if (rival) {
      if (!rival_since_) election.nudge(*rival);
      rival_since_ = rival_since_.value_or(now);
      return stubborn;
    }
    if (rival_since_) {
      move_to(ManagerState::Master, "the other master has given way, and may have changed anything");
      return false;
    }
    const auto successor = election.successor(false);
    if (successor && election.outranks_us(*successor) && master->ready() && now >= next_handover_) {
      next_handover_ = now + kNudgeInterval;
      begin(handing_over_, give_way(*successor, describe(*successor) + " outranks this manager", false, {}));
      return false;
    }
    return true;
  }

  /// Stops writing first, so that the two never write at once. If the handover is lost, the election sorts it out.
  mad::Task give_way(PeerManager successor, std::string why, bool rest, Done done) {
    co_await mad::sleep_for(context.loop, {});
    master.reset();
    bool accepted = false;
    co_await election.send(Control::Handover, successor.guid, accepted);
    if (accepted || successor.state == ManagerState::Master) {
      election.resting = rest && !election.outranks_us(successor);
      move_to(ManagerState::Standby, why);
    } else {
      next_handover_ = context.loop.now() + context.settings.takeover_timeout;
      move_to(ManagerState::Master, describe(successor) + " did not accept the handover");
    }
    if (done)
      answer(std::move(done),
             {accepted, describe(successor) + (accepted ? " is master now" : " did not accept the handover")});
  }

  mad::Task leave(bool was_master, std::function<void()> stopped) {
    if (const auto successor = election.successor(true); successor && was_master) {
      bool accepted = false;
      co_await election.send(Control::Handover, successor->guid, accepted);
      if (accepted) context.tell(Severity::Info, "handover", "", "stopping", "handed over to " + describe(*successor));
    }
    election.state = ManagerState::NotActive;
    halt();
    context.loop.post(std::move(stopped));
  }

  mad::Task acknowledge(Guid sender) {
    bool accepted = false;
    co_await election.send(Control::Acknowledge, sender, accepted);
  }

  void obey(Control control, Guid sender) {
    if (stopping_) return;
    const std::string who = context.survey.name(context.survey.find_port(sender));
    if (control == Control::Handover) {
      begin(acknowledging_, acknowledge(sender));
      // A repeated handover must not restart the term, but one from a second master must.
      if (!master || master->ready() || rival_since_) move_to(ManagerState::Master, who + " handed over");
    } else {
      move_to(control == Control::Disable   ? ManagerState::NotActive
              : control == Control::Standby ? ManagerState::Standby
                                            : ManagerState::Discovering,
              who + " asked for it");
    }
  }

  mad::Timer move_;
  bool claimed_ = false;
  bool stopping_ = false;
  bool sweeping_ = false;
  bool view_is_whole_ = false;
  uint64_t sweep_cost_ = 0;
  uint64_t generation_ = 0;
  std::optional<PeerManager> last_master_;
  std::optional<mad::TimePoint> waiting_since_, rival_since_;
  mad::TimePoint next_nudge_, next_handover_;
  std::vector<Done> view_waiters_;
  mutable std::mutex snapshot_mutex_;
  std::shared_ptr<const Snapshot> snapshot_;
  mad::Task activity_, watching_, handing_over_, acknowledging_;
};

Manager::Manager(mad::Transactor& transactor, Ledger& ledger, Settings settings, EventSink events)
    : core_(std::make_unique<Core>(transactor, ledger, std::move(settings), std::move(events))) {}
Manager::~Manager() = default;

void Manager::start() { core_->start(); }
void Manager::stop(std::function<void()> stopped) { core_->stop(std::move(stopped)); }

void Manager::reload(Settings settings) {
  settings.observe = core_->context.settings.observe;
  const Settings before = std::exchange(core_->context.settings, std::move(settings));
  core_->context.survey.touch();
  if (core_->master) core_->master->settings_changed(before);
}

Status Manager::status() const {
  const Context& context = core_->context;
  Status status{core_->election.state,
                context.settings.observe,
                core_->ready(),
                core_->busy(),
                context.transactor.transport().local_port(),
                context.settings.priority,
                core_->since,
                {},
                context.stats};
  for (const auto& [kind, message] : context.alarms) status.alarms.push_back({kind, message});
  return status;
}

std::shared_ptr<const Snapshot> Manager::snapshot() const { return core_->snapshot(); }

void Manager::watch(std::function<void(std::shared_ptr<const Snapshot>)> watcher) {
  core_->watchers.push_back(std::move(watcher));
}

const sa::Administrator* Manager::administrator() const {
  return core_->master ? &core_->master->administrator() : nullptr;
}

void Manager::sweep(Done done) {
  if (!core_->master && core_->ready()) return core_->refresh_view(std::move(done));
  if (!core_->can_command(done)) return;
  core_->context.agenda.request().everything = true;
  core_->master->command("read every port again", false, std::move(done));
}

void Manager::rebalance(Done done) {
  if (core_->can_command(done)) core_->master->command("computed all routes afresh", true, std::move(done));
}

void Manager::drain(PortKey target, Done done) {
  if (!core_->can_command(done)) return;
  core_->carry_out(core_->master->maintenance().drain(*snapshot()->fabric, target), std::move(done));
}

void Manager::undrain(PortKey target, Done done) {
  if (!core_->can_command(done)) return;
  core_->carry_out(core_->master->maintenance().undrain(*snapshot()->fabric, target), std::move(done));
}

void Manager::act_on_port(PortKey port, PortAction action, Done done) {
  if (!core_->can_command(done)) return;
  core_->master->maintenance().act_on_port(*snapshot()->fabric, port, action,
                                           [core = core_.get(), done](CommandResult result) {
                                             if (result.ok) return core->master->command(result.message, false, done);
                                             core->answer(done, std::move(result));
                                           });
}

void Manager::hand_over(Done done) {
  if (core_->can_command(done)) core_->hand_over(std::move(done));
}

std::string_view to_string(ManagerState state) {
  constexpr std::array<std::string_view, 4> kNames{"not_active", "discovering", "standby", "master"};
  return kNames[raw(state) & 3];
}

}  // namespace weft::sm
