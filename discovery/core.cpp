#include "discovery/core.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <utility>

#include "base/words.h"
#include "discovery/file_facts.h"
#include "discovery/preview.h"
#include "discovery/zone_orders.h"

namespace weft::discovery {
namespace {

constexpr const char* kDiscoveryIsOff =
    "the discovery controller is off; give the configuration an nvme: section, and run `weft reload`";

/// Counters start from the time, so a host that saw one before a restart does not take a new log for the old.
uint64_t first_generation() {
  return std::chrono::duration_cast<std::chrono::seconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

Core::Core(std::shared_ptr<const Settings> settings, const Service::Options& options)
    : loop(options.clock, options.stand_in),
      journal(loop, options.store,
              {.opened =
                   [this](const Store::Loaded& loaded) {
                     doubts_.note_opened(loaded);
                     if (file_.settings) configure(file_, Dating::Unknown);
                   },
               .changed = std::bind_front(&Core::note, this),
               .written = [this] { settle(); }}),
      directory(first_generation()),
      exchange(
          loop, journal, options.channel, [this] { return doubts_.before_linking(); }, [this] { settle(); }),
      registry(loop, journal, exchange, directory, first_generation()),
      surroundings_{loop, directory, registry, counters_, options.version, options.patience},
      connections(surroundings_),
      sources_(loop, journal, [this] { settle(); }),
      doubts_(journal, exchange, sources_),
      listeners_(loop, options.listen, [this](std::shared_ptr<Link> link) { connections.accept(std::move(link)); }),
      descriptors_(options.descriptors) {
  journal.open();
  configure({std::move(settings), options.peers}, Dating::Unknown);
  loop.start(options.tick, [this] { tick(); });
}

// The file.

void Core::reload(const Reload& reload, const Done& done) {
  configure(reload, Dating::Now);
  if (done) serving_ ? exchange.after_replication(done)({}) : done({});
}

void Core::configure(const Reload& reload, Dating dating) {
  file_ = reload;
  const Settings& settings = *file_.settings;
  const bool on = !settings.listen.empty();
  directory.configure(file_.settings);
  exchange.set_peers(on ? file_.peers : std::vector<std::string>());
  listeners_.configure(settings.listen);
  // An RDMA connection has two descriptors, and a pulled target two connections.
  const bool rdma = std::ranges::count(settings.listen, Transport::Rdma, &Address::transport) > 0;
  const size_t spare = descriptors_ - std::min(descriptors_, 4 * settings.pull.size());
  connections.set_limit(std::min({settings.max_connections, kMostConnections, spare / (rdma ? 2 : 1)}));

  const bool was_serving = std::exchange(serving_, on && journal.is_open());
  if (serving_ && !was_serving) doubts_.begin();
  if (serving_) take_file(dating);
  file_.force = file_.whole = false;
  zoning_stale_ = zoning_stale_ || serving_ != was_serving;
  catalog_stale_ = file_stale_ = true;
  settle();
  connections.for_each([](Controller& controller) { controller.review(); });
  registry.forget_host_logs();
  tick();
}

Facts Core::facts_of_file(const Reload& reload, Dating dating) {
  const Book& book = journal.book();
  // A file that is read for the first time is no news to the peers, whenever that happens.
  if (!has_read_file(book) && !reload.whole) dating = Dating::Unknown;
  Facts facts = edit_by_file(book, *reload.settings, dating, reload.whole || reload.peers.empty());
  std::set<std::string> newly_followed;
  for (const Zone& zone : reload.settings->zones) newly_followed.insert(zone.tenants.begin(), zone.tenants.end());
  std::erase_if(newly_followed, [this](const std::string& name) { return directory.zoning().tenants.contains(name); });
  if (newly_followed.empty() || tenants() == nullptr) return facts;
  std::ranges::move(tenant_facts(book, *tenants(), newly_followed, leads_), std::back_inserter(facts));
  return facts;
}

void Core::take_file(Dating dating) {
  const Book& book = journal.book();
  const Facts facts = facts_of_file(file_, dating);
  // A new source holds the log up only if it may stand in for something that hosts have had.
  const bool only_adds = has_read_file(book) && std::ranges::none_of(facts, [](const FactPointer& fact) {
                           return !fact->standing() && (fact->is(subjects::kFilePath) || fact->is(subjects::kFilePull));
                         });
  const bool was_undecided = directory.zoning().mode == ZoneMode::Undecided;
  for (const FactPointer& fact : facts) {
    if (only_adds && fact->is(subjects::kFilePull) && !book.has(fact->subject)) {
      sources_.excuse(fact->as<PullTarget>().origin());
    }
    journal.put(fact);
  }
  rebuild();
  if (dating == Dating::Now && directory.zoning().mode == ZoneMode::Undecided && (file_.force || !was_undecided)) {
    journal.put(book.state_text(std::string(subjects::kZoning), "on"));
  }
}

/// Turning discovery off takes nothing from a host, which keeps the log that it has.
Preview Core::preview_reload(const Reload& reload, std::shared_ptr<Reachability> fabric) {
  if (!serving_ || reload.settings->listen.empty()) return {};
  return preview({facts_of_file(reload, Dating::Now), reload.settings, std::move(fabric)}, journal.book(), directory,
                 connected_hosts(), loop.now());
}

// Orders.

void Core::order(Plan plan, Manner manner, const Done& done) {
  auto guarded = [this, plan = std::move(plan), manner](Outcome& outcome) -> Facts {
    if (!serving_) throw Failure(kDiscoveryIsOff);
    Facts facts = plan(outcome.message);
    static_cast<Preview&>(outcome) = preview({facts}, journal.book(), directory, connected_hosts(), loop.now());
    if (manner.dry_run) return {};
    if (!outcome.objection.empty() && !manner.force) throw Refusal(wire::Status::Denied, outcome.objection);
    return facts;
  };
  journal.submit({std::move(guarded), manner.dry_run ? done : exchange.after_replication(done)});
}

/// It needs no disk, so that a full one cannot keep the log from the hosts.
void Core::resume(const Done& done) {
  if (!serving_) return done({{}, wire::Status::Denied, journal.is_open() ? kDiscoveryIsOff : journal.problem()});
  const bool any = doubts_.dismiss(directory.zoning());
  withheld_.clear();
  settle();
  if (!withheld_.empty()) return done({{}, wire::Status::Denied, withheld_.front()});
  const std::string served = fmt::format("{} and {}", counted(directory.catalog()->items.size(), "path"),
                                         counted(directory.zoning().zones.size(), "zone"));
  exchange.after_replication(done)(
      {.message = (any ? "hosts are now served from " : "nothing was withheld; hosts are served from ") + served});
}

std::set<std::string> Core::connected_hosts() const {
  std::set<std::string> nqns = own_hosts();
  exchange.add_partners_hosts(nqns);
  return nqns;
}

std::set<std::string> Core::own_hosts() const {
  std::set<std::string> nqns;
  connections.for_each([&](const Controller& controller) {
    if (!controller.host_nqn().empty()) nqns.emplace(controller.host_nqn());
  });
  return nqns;
}

// News.

void Core::hear(PeerNews news) {
  if (!file_.settings->listen.empty() || news.kind == PeerNews::Kind::Closed) exchange.take(std::move(news));
}

void Core::set_tenants(ReadTenants tenants, bool leads, const std::vector<std::string>& deleted) {
  note_tenants_seen();
  tenants_seen_.insert(deleted.begin(), deleted.end());
  read_tenants_ = std::move(tenants);
  tenants_.reset();
  leads_ = leads;
  tenants_stale_ = true;
  follow_tenants();
}

const Tenants* Core::tenants() {
  if (!tenants_ && read_tenants_) tenants_ = read_tenants_();
  return tenants_ ? &*tenants_ : nullptr;
}

Preview Core::preview_tenants(const ReadTenants& tenants) {
  if (directory.zoning().tenants.empty()) return {};
  const Tenants proposed = tenants();
  return preview({tenant_facts(journal.book(), proposed, followed_among(proposed), true)}, journal.book(), directory,
                 connected_hosts(), loop.now());
}

void Core::note_tenants_seen() {
  for (const std::string& name : directory.zoning().tenants) {
    if (tenants() != nullptr && tenants()->contains(name)) tenants_seen_.insert(name);
  }
}

/// A tenant that this manager has never had was not deleted here, and keeps its members. The manager may have lost its
/// ledger.
std::set<std::string> Core::followed_among(const Tenants& tenants) const {
  std::set<std::string> names = directory.zoning().tenants;
  std::erase_if(names, [&](const std::string& name) {
    return !tenants.contains(name) && !tenants_seen_.contains(name) &&
           journal.book().has(subjects::of(subjects::kTenant, name));
  });
  return names;
}

/// A peer's word on a tenant is put right only at the next tick, so two that both believe to lead cannot keep each
/// other busy.
void Core::follow_tenants() {
  if (!serving_ || !read_tenants_ || !doubts_.has_heard_peers() || directory.zoning().tenants.empty()) return;
  if (!std::exchange(tenants_stale_, false)) return;
  const auto plan = [this](Outcome&) {
    return tenant_facts(journal.book(), *tenants(), followed_among(*tenants()), leads_ || !exchange.has_partner());
  };
  journal.submit({.plan = plan, .news = true});
}

void Core::offer_reachability(std::shared_ptr<Reachability> fabric) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(offered_, std::move(fabric))) return;
  loop.post([this] {
    std::unique_lock taking(mutex_);
    auto latest = *std::exchange(offered_, std::nullopt);
    taking.unlock();
    directory.set_reachability(std::move(latest));
    publish();
  });
}

// What follows from the book.

void Core::note(const FactPointer& replaced, const FactPointer& fact) {
  registry.note(replaced, *fact);
  exchange.note(*fact);
  sources_.note(*fact);
  if (Zoning::depends_on(*fact)) zoning_stale_ = tenants_stale_ = true;
  if (Catalog::depends_on(*fact)) catalog_stale_ = true;
  if (fact->is(subjects::kFile) || fact->subject == subjects::kInstallation) file_stale_ = true;
}

void Core::rebuild() {
  static const Book kNothing;
  const Book& book = serving_ ? journal.book() : kNothing;
  const bool rezone = std::exchange(zoning_stale_, false);
  if (std::exchange(catalog_stale_, false) || rezone) {
    auto zoning = rezone ? std::make_shared<const Zoning>(book) : directory.catalog()->zoning;
    directory.set_catalog(std::make_shared<const Catalog>(book, std::move(zoning), file_.settings->listen));
  }
  if (rezone) {
    registry.forget_host_logs();
    connections.for_each([](Controller& controller) { controller.review(); });
  }
  if (!std::exchange(file_stale_, false)) return;
  sources_.follow(serving_ ? file_.settings->pull : std::vector<PullTarget>());
  file_differs_ = serving_ && exchange.has_peers() ? first_difference(book, *file_.settings) : "";
}

/// What nobody has decided is written down as it is, so that it does not change by itself later.
void Core::record_defaults() {
  const Book& book = journal.book();
  const auto record = [&](std::string_view subject, const std::string& content) {
    if (book.text(subject) != content) journal.put(book.state_text(std::string(subject), content, Dating::Unknown));
  };
  if (!book.has(subjects::kInstallation)) record(subjects::kInstallation, uuid_nqn(random_bytes(16)));
  if (book.has(subjects::kFileZoning)) {
    record(subjects::kZoning, book.text(subjects::kFileZoning) == "on" ? "on" : "unused");
  } else if (!book.has(subjects::kZoning) && !directory.zoning().zones.empty()) {
    record(subjects::kZoning, "on");
  } else if (!book.has(subjects::kZoning) && directory.catalog()->subsystems > 0) {
    record(subjects::kZoning, "unused");
  }
}

void Core::settle() {
  rebuild();
  if (serving_) {
    doubts_.review(directory.zoning(), read_tenants_ != nullptr);
    if (doubts_.has_heard_peers()) record_defaults();
    rebuild();
    exchange.set_standing(doubts_.standing());
  }
  const bool on = !file_.settings->listen.empty();
  auto reasons = on ? doubts_.reasons(directory.zoning()) : std::vector<std::string>();
  // Hosts may have had from a peer what is still on its way into this book, and the first log here must not lack it.
  if (on && reasons.empty() && !withheld_.empty() && exchange.has_unmerged()) {
    reasons.emplace_back("a peer's latest changes are being stored");
  }
  const auto before = std::exchange(withheld_, std::move(reasons));
  if (withheld_ != before) {
    spdlog::info("nvme: {}", withheld_.empty() ? "hosts are given the log" : "no host is given a log: " + withheld_[0]);
  }
  // Another Weft is shown no pulled entries, so an unread source is nothing to it, and two that pull each other can
  // start.
  directory.withhold(!withheld_.empty(), withheld_.size() > (serving_ && !sources_.unknown().empty() ? 1U : 0U));
  publish();
}

void Core::publish() {
  if (directory.refresh(loop.now())) connections.for_each([](Controller& controller) { controller.announce(); });
}

void Core::tick() {
  const TimePoint now = loop.now();
  connections.for_each([now](Controller& controller) { controller.tick(now); });
  listeners_.tick(now);
  sources_.tick(now);
  if (exchange.has_peers() && std::exchange(surroundings_.hosts_changed, false)) exchange.set_connected(own_hosts());
  exchange.tick(now);
  journal.tick(now);
  follow_tenants();
  settle();
  StatusReport report = status();
  const std::lock_guard lock(mutex_);
  recent_ = std::move(report);
}

// What is said of it all.

StatusReport Core::recent_status() const {
  const std::lock_guard lock(mutex_);
  return recent_;
}

StatusReport Core::status() const {
  StatusReport report{.nqn = file_.settings->nqn,
                      .listeners = listeners_.report(),
                      .pulls = sources_.report(),
                      .store_problem = journal.problem(),
                      .stats = counters_,
                      .host_nqn = std::string(journal.book().text(subjects::kInstallation)),
                      .withheld = withheld_,
                      .zones_enforced = directory.zoning().mode != ZoneMode::Open,
                      .peers = exchange.report(),
                      .peer_trouble = exchange.trouble(),
                      .file_differs = file_differs_};
  if (report.store_problem.empty() && serving_ && !doubts_.damage().empty()) {
    report.store_problem = fmt::format(
        "{}; check `weft nvme subsystems` and `weft nvme zones`, then run `weft nvme resume`", doubts_.damage());
  }
  const auto troubled = [](const EndpointReport& endpoint) { return !endpoint.problem.empty(); };
  Stats& stats = report.stats;
  stats.listeners = report.listeners.size();
  stats.listeners_down = std::ranges::count_if(report.listeners, troubled);
  stats.pull_targets = report.pulls.size();
  stats.pull_targets_down = std::ranges::count_if(report.pulls, troubled);
  directory.count(stats);
  connections.count(stats);
  stats.registered_hosts = registry.host_count();
  stats.store_healthy = report.store_problem.empty();
  return report;
}

}  // namespace weft::discovery
