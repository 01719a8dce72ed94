// All of weftd's wiring. The members of Daemon are made in the order in which they are declared, each from those above
// it, and end in the opposite order.

#include <spdlog/spdlog.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "app/api/api.h"
#include "app/cli/options.h"
#include "app/daemon/control_socket.h"
#include "app/daemon/feature.h"
#include "app/daemon/history.h"
#include "app/daemon/options.h"
#include "app/daemon/process.h"
#include "app/daemon/reloader.h"
#include "app/manager/manager_api.h"
#include "app/migration/migration.h"
#include "app/multicast/multicast.h"
#include "app/nvme/nvme.h"
#include "app/policy/partitions_command.h"
#include "app/replication/replication.h"
#include "app/routes/routes.h"
#include "app/sim/simulation.h"
#include "app/state_folder.h"
#include "app/telemetry/telemetry.h"
#include "app/topology/topology.h"
#include "fabric/topology_file.h"
#include "mad/asio_loop.h"
#include "mad/read_only_transport.h"
#include "mad/umad_transport.h"
#include "sm/manager.h"
#include "sm/store/sqlite_ledger.h"

namespace weft::app {
namespace {

/// The local port, real or simulated.
struct Attachment {
  Attachment(mad::AsioLoop& loop, const Arguments& options, const Config& config,
             const std::filesystem::path& state_dir) {
    if (options.flag("no_sm")) return;
    if (options.has("sim")) {
      simulation = std::make_unique<Simulation>(loop, read_topology(options.text("sim")), state_dir);
      sim::Network& network = simulation->network();
      if (config.manager.observe) network.bring_up(network.default_port());  // So that there is something to see.
      port = simulation->attach(options.text("port"));
    } else {
      port = mad::open_umad_transport(loop, config.port, config.gsi_port);
    }
    if (config.manager.observe) read_only = std::make_unique<mad::ReadOnlyTransport>(*port);
    transactor = std::make_unique<mad::Transactor>(loop, read_only ? *read_only : *port, config.transactions);
  }

  std::unique_ptr<Simulation> simulation;
  std::unique_ptr<mad::Transport> port;
  std::unique_ptr<mad::Transport> read_only;
  std::unique_ptr<mad::Transactor> transactor;
};

class Daemon {
 public:
  Daemon(const Arguments& options, const Config& config)
      : options_(options),
        log_(config.log),
        folder_(options.text("state_dir", default_state_dir(fabric_kind()).string()), fabric_kind()),
        attachment_(loop_, options, config, folder_.path()),
        history_(loop_, folder_.path() / sm::kEventsFile),
        api_(loop_, [this] { return latest_snapshot(); }),
        reloader_(loop_, options, config, [this](const Config& next) { apply(next); }, record_) {}

  ~Daemon() {
    control_.reset();
    api_.close();
    while (!features_.empty()) features_.pop_back();
  }

  Exit run() {
    const Config& config = reloader_.config();
    if (attachment_.transactor) make_manager(config);
    add_routes();
    start_features(config);
    control_ = std::make_unique<ControlSocket>(loop_, control_socket(folder_.path()), config.control_group,
                                               std::bind_front(&Api::handle, &api_));

    spdlog::info("weftd {} started, with its state in {}", version(), folder_.path().string());
    const SignalWatcher signals(loop_, [this] { reloader_.reload(); }, [this] { stop(); });
    if (manager_) manager_->start();
    const SystemdNotifier notifier(
        loop_, [this] { return std::string(manager_ ? state_name(manager_->status()) : "serving"); });
    if (options_.flag("once")) stop_once_settled();
    loop_.run();
    return exit_;
  }

 private:
  FabricKind fabric_kind() const { return options_.has("sim") ? FabricKind::Simulated : FabricKind::Real; }

  void make_manager(const Config& config) {
    const auto store = std::make_shared<sm::SqliteLedgerStore>(folder_.path() / sm::kLedgerFile);
    if (!store->notice().empty())
      record_({.severity = sm::Severity::Error, .kind = "store_damaged", .what = store->notice()});
    ledger_ = std::make_unique<sm::Ledger>(loop_, store);
    manager_ = std::make_unique<sm::Manager>(*attachment_.transactor, *ledger_, config.manager, record_);
  }

  void add_routes() {
    api_.get("/v1/version", [](const ApiCall& call) { call.reply({{"version", version()}}); });
    api_.get("/v1/status", [this](const ApiCall& call) { call.reply(status()); });
    for (const Listing& listing : {kNodesListing, kLinksListing, kTopologyListing}) api_.serve(listing);
    for (const Query& query : {kPathQuery, kPartitionsQuery}) api_.serve(query);
    for (const Query& query : {kRouteQuery, kVerifyQuery, kScoreQuery, kWhatIfQuery}) api_.serve(query);
    add_maintenance_routes(api_, manager_.get());
    if (attachment_.simulation) attachment_.simulation->add_routes(api_);
    add_multicast_routes(api_, manager_.get());
    history_.add_routes(api_);
    reloader_.add_routes(api_);
  }

  void start_features(const Config& config) {
    const Services services{.loop = loop_,
                            .api = api_,
                            .state_dir = folder_.path(),
                            .record = record_,
                            .alarms = [this] { return own_alarms(); },
                            .transactor = attachment_.transactor.get(),
                            .ledger = ledger_.get(),
                            .manager = manager_.get()};
    features_.push_back(start_replication(services, config, fabric_kind() == FabricKind::Simulated));
    serve_migration(services, options_.text("config"));
    features_.push_back(start_telemetry(services, config));
    features_.push_back(start_nvme(services, config));
  }

  /// The manager comes last: it cannot refuse, and so never acts on a configuration that something else does.
  void apply(const Config& config) {
    log_.configure(config.log);
    for (const auto& feature : features_) feature->reload(config);
    if (!manager_ || stopping_) return;
    attachment_.transactor->configure(config.transactions);
    manager_->reload(config.manager);
  }

  std::shared_ptr<const sm::Snapshot> latest_snapshot() const {
    if (!manager_)
      throw Unavailable("This weftd runs with --no-sm, and knows no fabric. Ask another, or use --fabric FILE.");
    if (auto snapshot = manager_->snapshot()) return snapshot;
    throw Unavailable(
        "weftd has not finished its first sweep. Try again in a moment; `weft status` shows what it waits for.");
  }

  std::vector<sm::Alarm> own_alarms() const {
    std::vector<sm::Alarm> alarms;
    for (const auto& feature : features_) std::ranges::move(feature->alarms(), std::back_inserter(alarms));
    // The manager raises it when the ledger fails, but a repair alone writes only events.
    if (const std::string failure = history_.failure(); !failure.empty() && (!ledger_ || ledger_->failure().empty())) {
      alarms.push_back({"storage", "repairs go on, and events are kept in memory: " + failure});
    }
    if (const std::string& failure = reloader_.failure(); !failure.empty()) {
      alarms.push_back({"reload_refused", "The last reload was refused: " + failure});
    }
    return alarms;
  }

  Json status() const {
    const std::string& engine = reloader_.config().manager.routing.engine;
    const sm::Status own = manager_ ? manager_->status() : sm::Status();
    Json json =
        manager_ ? status_json(&own, manager_->snapshot().get(), engine) : status_json(nullptr, nullptr, engine);
    json["simulated"] = attachment_.simulation != nullptr;
    for (const auto& [kind, message] : own_alarms()) json["alarms"].push_back({{"kind", kind}, {"message", message}});
    return json;
  }

  void stop_once_settled() {
    const sm::Status status = manager_->status();
    if (status.busy || (!status.ready && status.alarms.empty())) {
      return timer_.start(std::chrono::milliseconds(10), [this] { stop_once_settled(); });
    }
    if (!status.ready || (!status.observing && status.state != sm::ManagerState::Master)) {
      spdlog::error("--once did not bring the subnet up: {}",
                    status.ready ? "another manager is master. Stop it first, or raise --priority."
                                 : status.alarms.front().message);
      exit_ = Exit::Findings;
    }
    stop();
  }

  void stop() {
    if (std::exchange(stopping_, true)) return;
    spdlog::info("weftd is stopping");
    SystemdNotifier::stopping();
    if (!manager_) return loop_.stop();
    timer_.start(std::chrono::seconds(10), [this] { loop_.stop(); });
    manager_->stop([this] { ledger_->flush([this](bool) { loop_.stop(); }); });
  }

  const Arguments options_;
  ProcessLog log_;
  StateFolder folder_;
  mad::AsioLoop loop_;
  Attachment attachment_;
  History history_;
  const sm::EventSink record_ = [this](const sm::Event& event) { history_.record(event); };
  std::unique_ptr<sm::Ledger> ledger_;
  std::unique_ptr<sm::Manager> manager_;
  Api api_;
  Reloader reloader_;
  std::vector<std::unique_ptr<Feature>> features_;
  std::unique_ptr<ControlSocket> control_;

  mad::Timer timer_{loop_};
  bool stopping_ = false;
  Exit exit_ = Exit::Ok;
};

Exit run_with_options(const Arguments& options) {
  if (options.flag("version")) {
    std::cout << "weftd " << version() << '\n';
    return Exit::Ok;
  }
  check_weftd_options(options);
  const Config config = load_config(options);
  if (options.flag("check_config")) {
    std::cout << (options.has("config") ? options.text("config") + " is valid.\n"
                                        : "The options are valid. Name a file to check with --config.\n");
    return Exit::Ok;
  }
  prepare_process();
  return Daemon(options, config).run();
}

}  // namespace

int run_weftd(const std::vector<std::string>& words) {
  try {
    const Command command = weftd_command();
    const auto options = parse_options(command.name, command.summary, command.parameters, words, std::cout);
    return raw(options ? run_with_options(*options) : Exit::Ok);
  } catch (const std::exception& error) {
    std::cerr << "weftd: " << error.what() << '\n';
    return raw(Exit::Failed);
  }
}

}  // namespace weft::app
