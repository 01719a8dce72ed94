#include "app/weftd/nvme.h"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "api/nvme/fabric_reach.h"
#include "api/nvme/health.h"
#include "api/nvme/tenant_members.h"
#include "app/weftd/nvme_peers.h"
#include "app/weftd/nvme_routes.h"
#include "base/version.h"
#include "base/worker_pool.h"
#include "config/service_sections.h"
#include "discovery/entry_fields.h"

namespace weft::app {
namespace {

/// However many hosts connect, the manager can still open its ledger and take commands.
size_t descriptors_for_discovery() {
  constexpr rlim_t kKeptBack = 512;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur - std::min(files.rlim_cur / 2, kKeptBack);
}

class NvmeFeature final : public Storage {
 public:
  NvmeFeature(const Services& services, const Config& config, sm::OpenPeerNetwork open_network,
              const discovery::Listen& listen)
      : loop_(services.loop),
        manager_(services.manager),
        timer_(loop_),
        peers_(loop_, std::move(open_network), [this](discovery::PeerNews news) { service_->hear(std::move(news)); }) {
    peers_.configure(config.replication);
    service_.emplace(settings_of(config), discovery::Service::Options{.store = services.state_dir / "nvme.db",
                                                                      .version = std::string(version()),
                                                                      .descriptors = descriptors_for_discovery(),
                                                                      .peers = peers_.names(),
                                                                      .channel = peers_.channel(),
                                                                      .stand_in = ThreadlessLoop::of(loop_),
                                                                      .listen = listen});
    follow(config);
    serve_nvme(services, *service_);
    services.metric_sources->push_back(
        [this](exporter::Families& out) { api::add_discovery_metrics(service_->recent_status(), out); });
    if (manager_ == nullptr) return;
    manager_->watch([this](const std::shared_ptr<const sm::Snapshot>& snapshot) {
      if (on_) show(snapshot);
    });
  }

  void reload(const Config& config) override { peers_.configure(config.replication); }

  void preview(const Config& config, api::ReloadManner manner, std::function<void(api::NvmePreview)> done) override {
    if (!on_) return done({});
    std::vector<std::string> peers;
    if (config.replication && peers_.possible()) peers = NvmePeers::names_in(*config.replication);
    // Only on a master does a reload change the partitions.
    const bool repartitions = manager_ != nullptr && manager_->status().state == sm::ManagerState::Master &&
                              config.manager.policy != manager_->settings()->policy;
    service_->preview({settings_of(config), peers, manner.force, manner.replace_storage},
                      repartitions ? api::FabricReach::under(config.manager.policy, manager_->snapshot()) : nullptr,
                      take_preview(std::move(done)));
  }

  void preview(const std::vector<sm::TenantResult::Port>& moves, std::function<void(api::NvmePreview)> done) override {
    if (!on_) return done({});
    service_->preview([tenants = manager_->tenants(), moves] { return api::tenant_members(*tenants, moves); },
                      take_preview(std::move(done)));
  }

  void order(const Config& config, api::ReloadManner manner, std::function<void(std::optional<bool>)> done) override {
    const discovery::Reload reload{settings_of(config), peers_.names(), manner.force, manner.replace_storage};
    if (on_ || !reload.settings->listen.empty()) {
      service_->reload(reload, [answer = from_any_thread(std::move(done))](const discovery::Outcome& outcome) {
        answer(outcome.replicated);
      });
    } else {
      done(std::nullopt);
    }
    follow(config);
  }

  void add_peers(api::PeerList& list) const override {
    if (on_) api::add_storage_peers(service_->recent_status(), list);
  }

  std::vector<sm::Alarm> alarms() const override { return api::discovery_alarms(service_->recent_status()); }

 private:
  /// Without a section it is off, unless it is all that the daemon was started for.
  std::shared_ptr<const discovery::Settings> settings_of(const Config& config) const {
    if (config.nvme) return config.nvme;
    return std::make_shared<const discovery::Settings>(manager_ != nullptr ? discovery::Settings()
                                                                           : config::default_nvme_settings());
  }

  template <class Result>
  std::function<void(Result)> from_any_thread(std::function<void(Result)> done) {
    return [&loop = loop_, alive = std::weak_ptr(alive_), done = std::move(done)](Result result) {
      loop.post([alive, done, result = std::move(result)] {
        if (!alive.expired()) done(result);
      });
    };
  }

  std::function<void(discovery::Preview)> take_preview(std::function<void(api::NvmePreview)> done) {
    return [answer = from_any_thread(std::move(done))](const discovery::Preview& found) {
      answer(api::nvme_preview(found));
    };
  }

  void follow(const Config& config) {
    on_ = !settings_of(config)->listen.empty();
    peers_.turn(on_);
    show(in_sight() ? manager_->snapshot() : nullptr);
    watch_sight();
  }

  void show(const std::shared_ptr<const sm::Snapshot>& snapshot) {
    // With peers, the partitions in force need not be those of this manager's file.
    if (snapshot && std::exchange(settings_, manager_->settings()) != manager_->settings())
      reach_.configure(*settings_);
    service_->set_reachability(reach_.of(snapshot));
    if (!snapshot || !snapshot->tenants) return;
    const bool leads = snapshot->self.state == sm::ManagerState::Master;
    const auto told = std::exchange(tenants_, {snapshot->tenants, leads});
    if (told == tenants_) return;
    std::vector<std::string> deleted;
    if (const auto& names = snapshot->tenants->deleted(); !told.first || told.first->deleted() != names)
      deleted.assign(names->begin(), names->end());
    service_->set_tenants([tenants = snapshot->tenants] { return api::tenant_members(*tenants); }, leads,
                          std::move(deleted));
  }

  bool in_sight() const {
    return on_ && manager_ != nullptr && manager_->status().state != sm::ManagerState::Discovering;
  }

  /// A manager whose own cable is out publishes nothing, and its last snapshot must not go on being believed.
  void watch_sight() {
    if (!on_ || manager_ == nullptr) return;
    timer_.start(std::chrono::milliseconds(500), [this] {
      if (!in_sight()) {
        show(nullptr);
      } else if (settings_ != manager_->settings()) {
        show(manager_->snapshot());
      }
      watch_sight();
    });
  }

  EventLoop& loop_;
  sm::Manager* manager_;
  Timer timer_;
  bool on_ = false;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  std::shared_ptr<const sm::Settings> settings_;  // Those that `reach_` has.
  api::FabricReach reach_;
  std::pair<std::shared_ptr<const sm::Tenants>, bool> tenants_;  // As last told, and whether as master.
  NvmePeers peers_;
  std::optional<discovery::Service> service_;  // Made once the peers are known.
};

}  // namespace

std::unique_ptr<Storage> start_nvme(const Services& services, const Config& config, sm::OpenPeerNetwork open_network,
                                    const discovery::Listen& listen) {
  return discovery::with_discovery_errors(
      [&] { return std::make_unique<NvmeFeature>(services, config, std::move(open_network), listen); });
}

}  // namespace weft::app
