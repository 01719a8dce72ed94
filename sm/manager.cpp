#include "sm/manager.h"

#include <array>

#include "sm/lifecycle.h"

namespace weft::sm {

Manager::Manager(mad::Transactor& transactor, Ledger& ledger, Settings settings, EventSink events)
    : core_(std::make_unique<Lifecycle>(transactor, ledger, std::move(settings), std::move(events))) {}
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
