// Makes every part of the daemon, and joins them.

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "api/manager/held_reply.h"
#include "api/manager/version.h"
#include "api/migration/import.h"
#include "api/routes.h"
#include "api/routing/judgement.h"
#include "api/routing/plan.h"
#include "api/routing/what_if.h"
#include "api/subnet/listings.h"
#include "api/subnet/multicast.h"
#include "api/subnet/partitions.h"
#include "api/subnet/path.h"
#include "app/weftd/daemon.h"
#include "app/weftd/inventory.h"
#include "app/weftd/job_routes.h"
#include "app/weftd/nvme.h"
#include "app/weftd/options.h"
#include "app/weftd/order_routes.h"
#include "app/weftd/preflight.h"
#include "app/weftd/remote_api.h"
#include "app/weftd/replication.h"
#include "app/weftd/support.h"
#include "app/weftd/telemetry.h"
#include "app/weftd/tenant_routes.h"
#include "base/version.h"
#include "config/policy_config.h"
#include "discovery/peer_channel.h"
#include "mad/read_only_transport.h"
#include "opensm/export_state.h"
#include "sm/policy/unmatched_members.h"
#include "sm/replication/peer_switchboard.h"
#include "sm/sa/administrator.h"
#include "sm/store/sqlite_ledger.h"

namespace weft::app {
namespace {

sm::EventOrigin own_event_origin(const mad::Transport* port) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  return {port != nullptr ? port->local_port().guid : Guid{}, host.data()};
}

/// A reload is an order to the subnet manager and one to discovery, and is answered when both are.
class JointOrder {
 public:
  explicit JointOrder(sm::CommandDone done) : done_(std::move(done)) {}

  void take_manager(sm::CommandResult result) {
    result_ = std::move(result);
    count_answer();
  }

  void take_storage(std::optional<bool> replicated) {
    storage_replicated_ = replicated;
    count_answer();
  }

 private:
  void count_answer() {
    if (--awaited_ > 0) return;
    if (storage_replicated_ == false && result_.replicated != false) {
      result_.message += result_.message.empty() ? "" : ". ";
      result_.message +=
          "No peer has stored the nvme section, so a failover may lose it until one has; see `weft peers`";
    }
    if (storage_replicated_) result_.replicated = *storage_replicated_ && result_.replicated != false;
    done_(result_);
  }

  const sm::CommandDone done_;
  sm::CommandResult result_;
  std::optional<bool> storage_replicated_;
  int awaited_ = 2;
};

/// An observer's file is not checked against the last one, and must not pass for it.
void remember_partitions_file(sm::Ledger& ledger, const Config& config) {
  if (!config.manager.observe) sm::remember_partitions_file(ledger, config::partitions_file_defines_some(config));
}

}  // namespace

Daemon::Daemon(Unwired, Surroundings surroundings, const Arguments& options, const Config& config)
    : around_(std::move(surroundings)),
      simulated_(options.has("sim")),
      events_(around_.loop, around_.state_dir / sm::kEventsFile, own_event_origin(around_.port)),
      api_(around_.loop, [this] { return latest_snapshot(); }),
      reloader_(around_.loop, config,
                {.has_file = options.has("config"),
                 .load = [options] { return load_config_again(options); },
                 .overriding_option = [options](const std::string& key) { return overriding_option(options, key); },
                 .preview = [this](const Config& next, api::ReloadManner manner,
                                   auto done) { storage_->preview(next, manner, std::move(done)); },
                 .apply = [this](const Config& next) { apply(next); },
                 .order = std::bind_front(&Daemon::order, this),
                 .intent = [this] { return manager_ ? manager_->intent() : nullptr; },
                 .record = record_}) {}

// It delegates, so that the destructor also ends a daemon that a later part refuses.
Daemon::Daemon(const Surroundings& surroundings, const Arguments& options, const Config& config)
    : Daemon(Unwired{}, surroundings, options, config) {
  if (around_.port != nullptr) make_manager(config);
  add_routes();
  start_features(config, options);
}

Daemon::~Daemon() {
  api_.close();
  while (!features_.empty()) features_.pop_back();
}

void Daemon::start() {
  unprepared_features_ = features_.size();
  for (const auto& feature : features_) {
    feature->prepare([this] {
      if (--unprepared_features_ == 0 && manager_ && !stopping_) manager_->start();
    });
  }
}

void Daemon::stop(std::function<void()> stopped) {
  stopping_ = true;
  if (!manager_) return stopped();
  manager_->stop([this, stopped = std::move(stopped)] { ledger_->flush([stopped](bool) { stopped(); }); });
}

void Daemon::make_manager(const Config& config) {
  if (config.manager.observe) read_only_port_ = std::make_unique<mad::ReadOnlyTransport>(*around_.port);
  failure_log_ = std::make_unique<mad::FailureLog>(around_.loop, read_only_port_ ? *read_only_port_ : *around_.port);
  transactor_ = std::make_unique<mad::Transactor>(around_.loop, *failure_log_, config.transactions);
  const auto store = std::make_shared<sm::SqliteLedgerStore>(around_.state_dir / sm::kLedgerFile);
  if (!store->notice().empty())
    record_({.severity = sm::Severity::Error, .kind = sm::EventKind::StoreDamaged, .what = store->notice()});
  ledger_ = std::make_unique<sm::Ledger>(around_.loop, store);
  if (!simulated_ && !config.manager.observe) config::check_policy_start(sm::last_protection(*ledger_), config);
  remember_partitions_file(*ledger_, config);
  manager_ = std::make_unique<sm::Manager>(*transactor_, *ledger_, config.manager, record_);
  manager_->watch([this, told = false](const std::shared_ptr<const sm::Snapshot>& snapshot) mutable {
    if (std::exchange(told, true)) return;
    for (const std::string& line : sm::unmatched_members(manager_->settings()->policy, *snapshot->fabric))
      spdlog::warn("{}", line);
  });
}

void Daemon::hold_replies_for_events() {
  api_.hold_replies_to_orders(
      [this](auto responder) { return api::hold_for_events(around_.loop, events_.store(), std::move(responder)); });
}

void Daemon::add_routes() {
  api_.serve(api::kVersion, [](const api::Call<api::Version>& call) { call.reply({std::string(version())}); });
  api_.serve(api::kStatus, [this](const auto& call) { call.reply(status()); });
  api_.serve(api::kEvents, [this](const auto& call) { events_.answer(call, api_); });
  api_.serve(api::kReload, [this](const auto& call) { reloader_.answer(call); });
  serve_orders(api_, manager_.get());
  serve_jobs(api_, manager_.get());
  serve_tenants(api_, manager_.get(), preview_moves());
  api_.serve(api::kNodes);
  api_.serve(api::kLinks);
  api_.serve(api::kTopology);
  api_.serve(api::kPath);
  api_.serve(api::kPartitions);
  api_.serve(api::kRoute);
  api_.serve(api::kVerify, [this](const api::Call<api::VerifyReport>& call) {
    const auto snapshot = latest_snapshot();
    const sm::sa::Administrator* administrator = manager_->administrator();
    if (administrator == nullptr) return api_.offload(call, [snapshot] { return api::answer_verify(*snapshot, {}); });
    api_.offload(
        call, [snapshot, trees = administrator->trees()] { return api::answer_verify_with_trees(*snapshot, trees); });
  });
  api_.serve(api::kScore);
  api_.serve(api::kWhatIf);
  api_.serve(api::kMulticast, [this](const api::Call<api::GroupList>& call) {
    const auto snapshot = latest_snapshot();
    const sm::sa::Administrator* administrator = manager_->administrator();
    if (administrator == nullptr)
      throw api::Unavailable("Only the master knows the multicast groups. Ask it; `weft status` says which one it is.");
    api_.offload(call, [snapshot, groups = administrator->groups(), arguments = call.arguments()] {
      return api::answer_multicast(*snapshot, *groups, arguments);
    });
  });
}

void Daemon::start_features(const Config& config, const Arguments& options) {
  const Services services{.loop = around_.loop,
                          .api = api_,
                          .state_dir = around_.state_dir,
                          .record = record_,
                          .alarms = [this] { return own_alarms(); },
                          .transactor = transactor_.get(),
                          .ledger = ledger_.get(),
                          .manager = manager_.get()};
  const sm::PeerLines lines = sm::share_peer_network(around_.loop, simulated_ ? nullptr : around_.open_peer_network,
                                                     std::string(discovery::kPeerGreeting));
  std::unique_ptr<EpisodeHistory> recording =
      around_.records_history ? start_history(services, events_.store()) : nullptr;
  EpisodeHistory* const episodes = recording.get();
  if (recording) features_.push_back(std::move(recording));
  features_.push_back(start_replication(services, config, events_.store(),
                                        episodes != nullptr ? &episodes->peer_guest() : nullptr, lines.main,
                                        [this](api::PeerList& list) { storage_->add_peers(list); }));
  opensm::remember_config_file(around_.state_dir, options.text("config"));
  api_.serve(api::kImport, [this](const auto& call) { api::answer_import(call, manager_.get(), ledger_.get()); });
  features_.push_back(start_inventory(services));
  features_.push_back(start_preflight(services));
  serve_support(services, options, reloader_.config(), failure_log_.get());
  features_.push_back(start_telemetry(services, config, episodes));
  std::unique_ptr<Storage> storage = start_nvme(services, config, lines.side, around_.listen_for_hosts);
  storage_ = storage.get();
  features_.push_back(std::move(storage));
  features_.push_back(start_remote_api(services, config, preview_moves()));
}

PreviewMoves Daemon::preview_moves() {
  return [this](const auto& moves, auto done) { storage_->preview(moves, std::move(done)); };
}

void Daemon::apply(const Config& config) {
  around_.configure_log(config.log);
  for (const auto& feature : features_) feature->reload(config);
}

void Daemon::order(const Config& config, const std::string& by, api::ReloadManner manner, sm::CommandDone done) {
  if (stopping_) return done({false, "weftd is stopping"});
  const auto joint = std::make_shared<JointOrder>(std::move(done));
  storage_->order(config, manner, std::bind_front(&JointOrder::take_storage, joint));
  if (!manager_) return joint->take_manager({});
  transactor_->configure(config.transactions);
  remember_partitions_file(*ledger_, config);
  const auto snapshot = manager_->snapshot();
  auto unmatched =
      snapshot ? sm::unmatched_members(config.manager.policy, *snapshot->fabric) : std::vector<std::string>();
  for (std::string& sentence : unmatched) sentence.pop_back();
  const auto report = [unmatched, joint](sm::CommandResult result) {
    for (size_t at = 0; at < std::min<size_t>(unmatched.size(), 5); ++at) result.message += ". " + unmatched[at];
    joint->take_manager(std::move(result));
  };
  manager_->reload(config.manager, report, by, manner.force);
}

std::shared_ptr<const sm::Snapshot> Daemon::latest_snapshot() const {
  if (!manager_)
    throw api::Unavailable("This weftd runs with --no-sm, and knows no fabric. Ask another, or use --fabric FILE.");
  if (auto snapshot = manager_->snapshot_to_show()) return snapshot;
  throw api::Unavailable(
      "weftd has not read the fabric since it started or changed its state. Try again in a moment; `weft status` shows "
      "what it waits for.");
}

std::vector<sm::Alarm> Daemon::own_alarms() const {
  std::vector<sm::Alarm> alarms;
  for (const auto& feature : features_) std::ranges::move(feature->alarms(), std::back_inserter(alarms));
  // The manager raises it when the ledger fails, but a repair alone writes only events.
  const std::string events_failure = events_.failure();
  const bool ledger_fails = ledger_ && !ledger_->failure().empty();
  // One alarm speaks for the whole disk.
  if (ledger_fails || !events_failure.empty())
    std::erase_if(alarms, [](const sm::Alarm& alarm) { return alarm.kind == sm::AlarmKind::StoreFailing; });
  if (!ledger_fails && !events_failure.empty())
    alarms.push_back({sm::AlarmKind::StoreFailing, "repairs go on, and events are kept in memory: " + events_failure});
  if (const std::string& failure = reloader_.failure(); !failure.empty()) {
    alarms.push_back({sm::AlarmKind::ReloadRefused, "The last reload was refused: " + failure});
  }
  return alarms;
}

api::Status Daemon::status() const {
  const sm::Status own = manager_ ? manager_->status() : sm::Status();
  const auto snapshot = manager_ ? manager_->snapshot_to_show() : nullptr;
  return api::answer_status({.manager = manager_ ? &own : nullptr,
                             .snapshot = snapshot.get(),
                             .configured_engine = manager_ ? own.engine : reloader_.config().manager.routing.engine,
                             .simulated = simulated_,
                             .other_alarms = own_alarms()});
}

}  // namespace weft::app
