// What a manager does about the others: when it stands by, takes over, holds its writes and gives way.

#include <fmt/format.h>

#include "sm/election/warnings.h"
#include "sm/lifecycle.h"

namespace weft::sm {
namespace {

constexpr int kMostOwnPortSilences = 3;
constexpr auto kPollInterval = std::chrono::milliseconds(500);
constexpr auto kNudgeInterval = std::chrono::seconds(10);
/// How long a master holds its writes while a lesser master gives way.
constexpr auto kRivalPatience = std::chrono::seconds(15);
constexpr auto kFrozenAfter = std::chrono::seconds(2);
/// Managers are reloaded one after another, so their files differ for a moment.
constexpr auto kTimeToReloadAll = std::chrono::seconds(2);
/// How long the retries of one handover may go on arriving.
constexpr auto kHandoverEcho = std::chrono::seconds(1);

bool same_manager(const PeerManager& a, const PeerManager& b) {
  return std::tie(a.guid, a.name, a.lid, a.priority, a.state, a.answering, a.key_matches) ==
         std::tie(b.guid, b.name, b.lid, b.priority, b.state, b.answering, b.key_matches);
}

}  // namespace

/// A process that was frozen has missed what the others said meanwhile.
Task Lifecycle::watch_for_freezes() {
  for (;;) {
    const TimePoint last_ran = loop.now();
    co_await sleep_for(loop, kPollInterval);
    if (loop.now() - last_ran > kFrozenAfter) election.colleagues().forget_summaries();
  }
}

Task Lifecycle::watch_managers() {
  for (;;) {
    co_await sleep_for(loop, kPollInterval);
    if (election.state == ManagerState::Discovering) continue;
    if (master) co_await watch_own_link();
    co_await watch_other_ports();
    co_await election.poll();
    watch_features();
    if (master) {
      decide_as_master();
    } else {
      decide_as_standby();
    }
    review_kept_memberships();
    const std::string difference = policy_difference(intent, election.peers());
    if (difference.empty()) policies_differ_since_.reset();
    const bool lasting =
        !difference.empty() &&
        loop.now() - policies_differ_since_.emplace(policies_differ_since_.value_or(loop.now())) >= kTimeToReloadAll;
    reporter.alarm(AlarmKind::PolicyDiffers, lasting || intent.kept().in_force() ? difference : "");
    reporter.alarm(AlarmKind::ForeignStandby, enforces_partitions() ? foreign_standby_warning(election.peers()) : "");
    const auto last = snapshot();
    if (last && !std::ranges::equal(last->managers, election.peers(), same_manager)) publish_again();
  }
}

void Lifecycle::review_kept_memberships() {
  if (!intent.kept().in_force()) return;
  const auto other = election.master();
  // What a standby kept in an earlier term is void once a master enforces a policy again.
  const bool superseded = !master && other && other->answering && other->intent && other->intent->applied;
  if (superseded || election.colleagues().confirm(intent.kept().predecessors, intent.policy_digest()))
    intent.release_memberships();
}

/// A master that was cut off, however briefly, may have been replaced, and must not go on with a pass from before.
Task Lifecycle::watch_own_link() {
  const SurveyedNode* root = survey.root();
  const PortNumber own = survey.own_port().port;
  mad::Request request{.attribute = mad::attribute::kPortInfo, .modifier = raw(own)};
  if (own_port_silences_ == 0) request.retries = 0;
  if (root->is_switch() || !survey.reach(*root, own, request)) co_return;
  request.on_reply = [this, known = root->model.port(own).state](const mad::Reply& reply) {
    const auto state = reply.ok() ? mad::port_state(reply.attribute()) : std::nullopt;
    if (master && (state == PortState::Down || (state == PortState::Init && known >= PortState::Armed))) {
      move_to(ManagerState::Discovering, "the local port lost its link");
    }
    // With the adapter's driver gone every node seems silent, and none of them is to blame.
    own_port_silences_ = reply.outcome == mad::Outcome::Unanswered ? own_port_silences_ + 1 : 0;
    if (master && own_port_silences_ >= kMostOwnPortSilences)
      move_to(ManagerState::Discovering, "the local port does not answer");
  };
  mad::Batch batch(transactor);
  batch.add(Guid{}, std::move(request));
  co_await batch;
}

void Lifecycle::decide_as_candidate() {
  if (intent.settings().observe) {
    move_to(ManagerState::NotActive, "observing only");
  } else if (const auto other = election.master()) {
    move_to(ManagerState::Standby, describe(*other) + " is master");
  } else if (const auto better = election.contender(); better && yields_to(*better)) {
    move_to(ManagerState::Standby, describe(*better) + " outranks this manager");
  } else {
    move_to(ManagerState::Master, "no other manager is master");
  }
}

void Lifecycle::decide_as_standby() {
  if (election.state != ManagerState::Standby || move_.pending()) return;
  const TimePoint now = loop.now();
  const auto other = election.master();
  reporter.alarm(AlarmKind::ForeignMaster, other ? foreign_master_warning(*other) : "");
  if (other) {
    waiting_since_.reset();
    last_master_ = *other;
    if (!yields_to(*other) && !election.resting && other->key_matches && now >= next_nudge_) {
      next_nudge_ = now + kNudgeInterval;
      election.nudge(*other);
    }
    return;
  }
  if (!survey.connected()) return;
  const auto better = election.contender();
  if (better && yields_to(*better) &&
      now - waiting_since_.emplace(waiting_since_.value_or(now)) < intent.settings().takeover_timeout) {
    return;
  }
  move_to(ManagerState::Master,
          last_master_ ? describe(*last_master_) + " is no longer master" : "no other manager is master");
}

bool Lifecycle::decide_as_master() {
  const bool alone = stands_alone();
  writer.set_fence(!alone);
  return alone;
}

bool Lifecycle::stands_alone() {
  if (move_.pending() || handing_over_.running()) return false;
  if (!survey.connected()) {
    move_to(ManagerState::Discovering, "the local port lost its link");
    return false;
  }
  if (const auto caller = election.unplaced_caller(); caller == ManagerState::Master || (caller && !master->ready())) {
    pending.request().everything = true;
    return false;
  }
  const TimePoint now = loop.now();
  const auto rival = election.master();
  const bool stubborn = rival && (!rival->key_matches || (rival_since_ && now - *rival_since_ > kRivalPatience));
  reporter.alarm(
      AlarmKind::TwoMasters,
      stubborn ? describe(*rival) + " is master too, and does not give way. Stop it, or give both one SM_Key" : "");
  if (rival && rival->key_matches && yields_to(*rival)) {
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
  if (survey.overwritten) {
    move_to(ManagerState::Master, "another manager has written to a switch, and may have changed anything");
    return false;
  }
  if (writer.lost_touch()) {
    move_to(ManagerState::Master,
            "this manager was out of touch as it took over, and another may have changed anything");
    return false;
  }
  const auto successor = election.successor(false, enforces_partitions());
  if (successor && election.outranks_us(*successor) && master->ready() && now >= next_handover_) {
    next_handover_ = now + kNudgeInterval;
    begin(handing_over_, give_way(*successor, describe(*successor) + " outranks this manager", false, {}));
    return false;
  }
  return true;
}

void Lifecycle::hand_over(CommandDone done) {
  if (handing_over_.running()) return answer(std::move(done), {false, "a handover is under way; see `weft status`"});
  begin(handing_over_, hand_over_on_request(std::move(done)));
}

Task Lifecycle::hand_over_on_request(CommandDone done) {
  if (!election.successor(true)) co_await election.poll();  // A standby may have got ready since the last poll.
  const std::optional<PeerManager> successor = election.successor(true);
  if (!successor) {
    co_return answer(std::move(done),
                     {false, "no standby with our SM_Key is ready to take over; start one, and see `weft status`"});
  }
  Task giving = give_way(*successor, "the operator asked for a handover", true, std::move(done));
  co_await giving;
}

/// Stops writing first, so that the two never write at once. If the handover is lost, the election sorts it out.
Task Lifecycle::give_way(PeerManager successor, std::string why, bool rest, CommandDone done) {
  co_await sleep_for(loop, {});
  master.reset();
  election.stepping_down = true;
  election.resting = rest && !election.outranks_us(successor);
  bool accepted = false;
  co_await election.send(Control::Handover, successor.guid, accepted);
  if (accepted || successor.state == ManagerState::Master) {
    move_to(ManagerState::Standby, why);
  } else {
    next_handover_ = loop.now() + intent.settings().takeover_timeout;
    move_to(ManagerState::Master, describe(successor) + " did not accept the handover");
  }
  if (done)
    answer(std::move(done),
           {accepted, describe(successor) + (accepted ? " is master now" : " did not accept the handover")});
}

Task Lifecycle::leave(bool was_master, bool only_to_weft, std::function<void()> stopped) {
  election.stepping_down = election.resting = was_master;
  if (was_master && !election.successor(true, only_to_weft)) co_await election.poll();
  if (const auto successor = election.successor(true, only_to_weft); successor && was_master) {
    bool accepted = false;
    co_await election.send(Control::Handover, successor->guid, accepted);
    if (accepted)
      reporter.tell(Severity::Info, EventKind::Handover, "", "stopping", "handed over to " + describe(*successor));
  }
  election.state = ManagerState::NotActive;
  halt();
  loop.post(std::move(stopped));
}

Task Lifecycle::notify(Control control, Guid to) {
  bool accepted = false;
  co_await election.send(control, to, accepted);
}

void Lifecycle::obey(Control control, Guid sender) {
  if (stopping_) return;
  const std::string who = survey.name(survey.find_port(sender));
  if (control == Control::Handover) {
    begin(notifying_, notify(Control::Acknowledge, sender));
    // A repeated handover must not restart the term, but one from a second master must.
    const auto [earlier_sender, earlier] = std::exchange(last_handover_, {sender, loop.now()});
    const bool repeated = master && sender == earlier_sender && loop.now() - earlier < kHandoverEcho;
    if (!repeated) move_to(ManagerState::Master, who + " handed over");
  } else {
    move_to(control == Control::Disable   ? ManagerState::NotActive
            : control == Control::Standby ? ManagerState::Standby
                                          : ManagerState::Discovering,
            who + " asked for it");
  }
}

}  // namespace weft::sm
