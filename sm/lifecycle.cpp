#include "sm/lifecycle.h"

#include <fmt/format.h>

#include <array>

#include "sm/master/narrator.h"
#include "sm/master/snapshots.h"
#include "sm/sa/group_mirror.h"

namespace weft::sm {
namespace {

constexpr auto kPortRetry = std::chrono::seconds(1);
// A view that no trap keeps fresh is read whole, at no more than this many SMPs a second on average.
constexpr int kStandbySmpRate = 400;
constexpr int kObserverSmpRate = 4000;
constexpr std::array kEventOfState{EventKind::NotActive, EventKind::Discovering, EventKind::Standby, EventKind::Master};

}  // namespace

Lifecycle::Lifecycle(mad::Transactor& wire, Ledger& memory, Settings settings, EventSink events)
    : transactor(wire),
      loop(wire.loop()),
      ledger(memory),
      reporter(
          loop, events ? std::move(events) : [](const Event&) {}),
      intent(loop, ledger, wire.transport().local_port().guid, std::move(settings), reporter.sink()),
      keys(ledger, intent.settings().keys),
      pending(loop),
      writer(transactor, survey, pending, ledger, reporter),
      election(transactor, ledger, survey, keys, pending, intent,
               {.obey = [this](Control control, Guid sender) { obey(control, sender); },
                .settings_applied =
                    [this] {
                      return master && master->applied().revision == intent.book().revision() &&
                             master->applied().intent == intent.current();
                    }}),
      since(loop.wall_time()),
      move_(loop) {
  intent.watch([this] { follow_intent(); });
  ledger.watch_failure([this] { alarm_about_store(); });
}

Lifecycle::~Lifecycle() {
  halt();
  ledger.watch_failure({});
}

void Lifecycle::alarm_about_store() {
  const std::string& failure = ledger.failure();
  reporter.alarm(AlarmKind::StoreFailing,
                 failure.empty() ? "" : "repairs go on, but new ports wait for their LIDs to be stored: " + failure);
}

/// A master takes a new intent up with its next pass. Any other manager only reads, and can do so at once.
void Lifecycle::follow_intent() {
  if (!master) {
    keys.configure(intent.settings().keys);
    survey.use_names(intent.settings().node_names);
    survey.touch();
  }
  if (master) master->follow_intent();
  if (master || view_is_whole_) pending.note_intent();
}

bool Lifecycle::enforces_partitions() const {
  return master && master->applied().policy && !master->applied().policy->open();
}

void Lifecycle::start() {
  alarm_about_store();
  follow_intent();
  for (const mad::Class smp_class : {mad::Class::Directed, mad::Class::LidRouted}) {
    if (!intent.settings().observe) transactor.serve(smp_class, [this](const mad::Packet& p) { receive(p); });
  }
  begin(activity_, discover());
  begin(watching_freezes_, watch_for_freezes());
  begin(watching_, watch_managers());
}

void Lifecycle::stop(std::function<void()> stopped) {
  const bool was_master = master != nullptr;
  const bool only_to_weft = enforces_partitions();
  move_.cancel();
  master.reset();
  watching_ = {};
  reading_features_ = {};
  handing_over_ = {};
  stopping_ = true;
  begin(activity_, leave(was_master, only_to_weft, std::move(stopped)));
}

void Lifecycle::answer(CommandDone done, CommandResult result) {
  loop.post([done = std::move(done), result = std::move(result)] { done(result); });
}

bool Lifecycle::can_command(CommandDone& done) {
  if (master && master->ready()) return true;
  const auto other = election.master();
  answer(
      std::move(done),
      {false, intent.settings().observe ? "this weftd only observes; restart it without --observe to make changes"
              : master || !other        ? "the subnet is not up yet; see `weft status`, and try again"
                                 : fmt::format("this manager is not master; run the command on {}", describe(*other))});
  return false;
}

std::shared_ptr<const Snapshot> Lifecycle::snapshot() const {
  const std::lock_guard lock(snapshot_mutex_);
  return snapshot_;
}

std::shared_ptr<const Snapshot> Lifecycle::snapshot_to_show() const {
  const std::lock_guard lock(snapshot_mutex_);
  return view_is_old_ ? nullptr : snapshot_;
}

void Lifecycle::attach(std::shared_ptr<const Inventory> inventory,
                       std::shared_ptr<const MaintenanceWindows> maintenance) {
  inventory_ = std::move(inventory);
  maintenance_ = std::move(maintenance);
  publish_again();
}

void Lifecycle::refresh_view(CommandDone done) {
  pending.request().everything = true;
  view_waiters_.push_back(std::move(done));
}

void Lifecycle::halt() {
  master.reset();
  transactor.serve(mad::Class::Directed, {});
  transactor.serve(mad::Class::LidRouted, {});
  if (std::exchange(claimed_, false)) transactor.transport().claim_manager(false);
}

void Lifecycle::receive(const mad::Packet& packet) {
  const mad::Method method = mad::Smp::from(packet.bytes).header.method;
  if (method == mad::Method::Trap && master) master->receive_trap(packet);
  if (method == mad::Method::Get || method == mad::Method::Set) {
    election.receive(packet);
    if (master) decide_as_master();
  }
}

void Lifecycle::move_to(ManagerState state, std::string why) {
  if (stopping_) return;
  move_.start({}, [this, state, why = std::move(why)] { enter(state, why); });
}

void Lifecycle::enter(ManagerState state, const std::string& why) {
  // What a candidate has just read still holds, unless another manager may have written meanwhile.
  const bool fresh = election.state == ManagerState::Discovering && !sweeping_ && !election.has_met_others();
  activity_ = {};
  reading_features_ = {};
  master.reset();
  survey.retrace();  // A sweep that is cut short leaves paths half made.
  sweeping_ = false;
  waiting_since_.reset();
  rival_since_.reset();
  writer.forget_all();
  reporter.drop_alarms_of_state();
  if (state == ManagerState::Discovering) election.colleagues().forget_summaries();
  survey.quiet = true;
  survey.overwritten = false;
  election.state = state;
  view_is_whole_ = false;
  {
    const std::lock_guard lock(snapshot_mutex_);
    view_is_old_ = true;
  }
  election.stepping_down = false;
  election.resting &= state == ManagerState::Standby;
  since = loop.wall_time();
  ++stats.state_changes;
  reporter.tell(Severity::Info, kEventOfState[raw(state)], "", why, fmt::format("became {}", to_string(state)));
  if (!fresh) pending.request().everything = true;
  if (state == ManagerState::Master) {
    writer.begin_term();
    master = std::make_unique<Master>(Master::Manager{
        transactor, ledger, intent, survey, keys, pending, writer, election, reporter, stats,
        [this](std::shared_ptr<Snapshot> made) { publish(std::move(made)); }, [this] { return decide_as_master(); }});
    for (CommandDone& done : std::exchange(view_waiters_, {})) {
      master->wait_for({WaitingOrder::Kind::Routes, "", "swept", "", std::move(done)});
    }
  } else {
    for (CommandDone& done : std::exchange(view_waiters_, {}))
      answer(std::move(done), {false, fmt::format("the sweep was cut short, since {}; see `weft status`", why)});
    follow_intent();
    begin(activity_, state == ManagerState::Discovering ? discover() : keep_view());
  }
  heed_features();
}

Task Lifecycle::sweep(Stance stance) {
  sweeping_ = true;
  Scope scope = pending.take();
  const bool everything = scope.everything;
  const TimePoint began = loop.now();
  const uint64_t sent_before = transactor.stats().gets;
  Sweep reader(transactor, survey, keys, writer, stance);
  co_await reader.run(std::move(scope));
  if (everything) {
    ++stats.full_sweeps;
    swept = began;
    stats.last_sweep = loop.now() - began;
    sweep_cost_ = transactor.stats().gets - sent_before;
  }
  if (election.has_strangers()) co_await election.poll();
  sweeping_ = false;
}

Task Lifecycle::discover() {
  const bool observing = intent.settings().observe;
  for (;;) {
    std::string trouble = claim_port();
    if (trouble.empty()) {
      pending.request().everything = true;
      const Stance stance = observing ? Stance::Observer : Stance::Candidate;
      co_await sweep(stance);
      co_await read_features(FeatureWatch::Again::All, mad::Priority::Management);
      trouble = port_trouble();
    }
    reporter.alarm(AlarmKind::LocalPort, trouble);
    if (trouble.empty() && !election.unplaced_caller()) break;
    co_await sleep_for(loop, kPortRetry);
  }
  decide_as_candidate();
}

std::string Lifecycle::claim_port() {
  try {
    if (!intent.settings().observe && !claimed_) transactor.transport().claim_manager(true);
    claimed_ = !intent.settings().observe;
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

std::string Lifecycle::port_trouble() {
  const mad::LocalPort port = transactor.transport().local_port();
  const std::string name = fmt::format("{}:{}", port.device, raw(port.number));
  const SurveyedNode* root = survey.root();
  if (root == nullptr || !root->model.answering || !root->info_known(survey.own_port().port)) {
    return name +
           " does not answer management packets. Check its driver and its M_Key, and that it is a physical InfiniBand "
           "port";
  }
  if (survey.connected()) return "";
  if (root->model.port(survey.own_port().port).state != PortState::Down) {
    return "the device cabled to " + name + " does not answer. Check its power and its M_Key";
  }
  return name + " has no link. Check its cable, or choose another port with --port; waiting for it to come up";
}

Task Lifecycle::keep_view() {
  const bool observing = intent.settings().observe;
  const sa::GroupMirror groups(transactor, survey, ledger, [this, observing] {
    return observing ? kNoLid : election.master().value_or(PeerManager{}).lid;
  });
  Timer refresh(loop);
  std::optional<uint64_t> published;
  for (;;) {
    if (pending.due()) {
      const ptrdiff_t served = pending.request().everything ? std::ssize(view_waiters_) : 0;
      const TimePoint began = loop.now();
      const Stance stance = observing ? Stance::Observer : Stance::Standby;
      co_await sweep(stance);
      narrate(reporter, survey, std::exchange(survey.changes, {}), "", loop.now() - began);
      if (survey.connected()) {
        for (CommandDone& done : std::span(view_waiters_).first(served))
          answer(std::move(done), {true, "read every port again"});
        view_waiters_.erase(view_waiters_.begin(), view_waiters_.begin() + served);
      }
    }
    if (!survey.connected()) co_return move_to(ManagerState::Discovering, "the local port lost its link");
    if (std::exchange(published, survey.version()) != survey.version())
      publish(make_view(survey, *intent.current(), ledger));
    view_is_whole_ = true;
    survey.quiet = !observing;  // The master tells what happens.
    decide_as_standby();
    if (!refresh.pending()) {
      const std::chrono::seconds paced(sweep_cost_ / (observing ? kObserverSmpRate : kStandbySmpRate));
      refresh.start(std::max<Duration>(intent.settings().sweep_interval, paced),
                    [this] { pending.request().everything = true; });
    }
    co_await pending.wait();
  }
}

void Lifecycle::publish_again() {
  const auto last = snapshot();
  if (!last) return;
  const auto again = std::make_shared<Snapshot>(*last);
  again->moved.reset();  // Watchers would take it for no news.
  publish(again, true);
}

void Lifecycle::publish(std::shared_ptr<Snapshot> made, bool again) {
  made->generation = ++generation_;
  made->routing = intent.settings().routing;
  made->subnet_prefix = intent.settings().subnet_prefix;
  made->jobs = intent.job_book().current();
  made->inventory = inventory_;
  made->maintenance = maintenance_;
  made->features = features_.found();
  made->self = election.self();
  made->managers = election.peers();
  std::shared_ptr<const Snapshot> replaced = made;
  {
    const std::lock_guard lock(snapshot_mutex_);
    snapshot_.swap(replaced);
    view_is_old_ &= again;
  }
  if (!made->moved) alarm_about_nodes(reporter, survey, *made);
  for (const auto& watcher : watchers) watcher(made);
}

}  // namespace weft::sm
