#include "sm/store/ledger.h"

#include <utility>

#include "fabric/types.h"

namespace weft::sm {

struct Ledger::State : std::enable_shared_from_this<State> {
  using Changes = std::map<std::pair<std::string, std::string>, std::optional<std::string>>;
  using Waiters = std::vector<std::function<void(bool)>>;

  static constexpr auto kGathering = std::chrono::milliseconds(20);
  static constexpr auto kRetry = std::chrono::seconds(2);

  State(EventLoop& event_loop, std::shared_ptr<LedgerStore> durable)
      : loop(event_loop), store(std::move(durable)), timer(loop) {}

  void changed(const LedgerChange& change) {
    if (store) {
      unwritten[{change.section, change.key}] = change.value;
      if (!writing && !timer.pending()) timer.start(kGathering, [this] { write(); });
    }
    for (const auto& watcher : watchers) watcher(change);
  }

  void write() {
    if (unwritten.empty()) {
      for (const auto& done : std::exchange(waiters, {})) done(true);
      return;
    }
    const auto changes = std::make_shared<std::vector<LedgerChange>>();
    for (auto& [place, value] : std::exchange(unwritten, {})) {
      changes->push_back({place.first, place.second, std::move(value)});
    }
    const auto error = std::make_shared<std::string>();
    writing = true;
    covered = std::exchange(waiters, {});
    loop.offload(
        [durable = store, changes, error] {
          try {
            durable->write(*changes);
          } catch (const std::exception& failed) {
            *error = failed.what();
          }
        },
        [weak = weak_from_this(), changes, error] {
          if (const auto self = weak.lock()) self->written(*changes, *error);
        });
  }

  void written(const std::vector<LedgerChange>& changes, const std::string& error) {
    writing = false;
    if (std::exchange(failure, error) != error && failure_watcher) failure_watcher();
    if (!error.empty()) {
      for (const LedgerChange& change : changes) unwritten.try_emplace({change.section, change.key}, change.value);
    }
    if (!waiters.empty() || !unwritten.empty()) {
      const Duration rest = error.empty() ? Duration(kGathering) : kRetry;
      timer.start(waiters.empty() ? rest : Duration{}, [this] { write(); });
    }
    for (const auto& done : std::exchange(covered, {})) done(error.empty());
  }

  EventLoop& loop;
  std::shared_ptr<LedgerStore> store;
  LedgerContents contents;
  Changes unwritten;
  Waiters waiters;  // For the next write.
  Waiters covered;  // By the write under way.
  bool writing = false;
  std::string failure;
  std::function<void()> failure_watcher;
  std::vector<std::function<void(const LedgerChange&)>> watchers;
  Timer timer;
};

Ledger::Ledger(EventLoop& loop, std::shared_ptr<LedgerStore> store)
    : state_(std::make_shared<State>(loop, std::move(store))) {
  if (state_->store) state_->contents = state_->store->load();
}

Ledger::~Ledger() = default;

const LedgerContents& Ledger::contents() const { return state_->contents; }
const std::string& Ledger::failure() const { return state_->failure; }
void Ledger::watch_failure(std::function<void()> watcher) { state_->failure_watcher = std::move(watcher); }

const LedgerSection& Ledger::section(std::string_view name) const {
  static const LedgerSection kEmpty;
  const auto found = state_->contents.find(name);
  return found == state_->contents.end() ? kEmpty : found->second;
}

void Ledger::put(const std::string& section, const std::string& key, std::string value) {
  const auto [entry, added] = state_->contents[section].try_emplace(key);
  if (!added && entry->second == value) return;
  entry->second = value;
  state_->changed({section, key, std::move(value)});
}

void Ledger::erase(const std::string& section, const std::string& key) {
  const LedgerChange change{section, key, std::nullopt};  // `key` may be the very one that is erased.
  const auto found = state_->contents.find(section);
  if (found != state_->contents.end() && found->second.erase(change.key) != 0) state_->changed(change);
}

void Ledger::flush(std::function<void(bool)> done) {
  (state_->writing && state_->unwritten.empty() ? state_->covered : state_->waiters).push_back(std::move(done));
  if (!state_->writing) state_->timer.start({}, [state = state_.get()] { state->write(); });
}

void Ledger::watch(std::function<void(const LedgerChange&)> watcher) { state_->watchers.push_back(std::move(watcher)); }

}  // namespace weft::sm
