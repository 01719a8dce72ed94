#include "sm/intent/intent_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "sm/intent/encoding.h"
#include "sm/intent/key_history.h"

namespace weft::sm {
namespace {

constexpr const char* kSettingsSubject = "settings";
constexpr const char* kFirstDrainSection = "drained";
constexpr const char* kFileSection = "own_file";
constexpr const char* kFileDigestKey = "digest";
constexpr const char* kFilePolicyKey = "policy";
constexpr const char* kFileOutdatedKey = "outdated";
constexpr const char* kByPeer = "peer";  // Its value, if a peer's order has outdated the file.
constexpr auto kStoreAgainAfter = std::chrono::seconds(1);

std::string digest_text(uint64_t digest) { return fmt::format("{:016x}", digest); }

bool file_record_says(const Ledger& ledger, const char* key, std::string_view value) {
  const LedgerSection& record = ledger.section(kFileSection);
  const auto found = record.find(key);
  return found != record.end() && found->second == value;
}

std::optional<Settings> settings_of(const Order* order, Settings own = {}) {
  return order != nullptr ? decode_subnet_settings(order->content, std::move(own)) : std::nullopt;
}

}  // namespace

bool has_drains_or_quarantines(const Ledger& ledger) {
  return !ledger.section(kFirstDrainSection).empty() ||
         std::ranges::any_of(ledger.section(kOrderSection), [](const auto& entry) {
           return (entry.first.starts_with(kDrainSubject) || entry.first.starts_with(kQuarantineSubject)) &&
                  decode_order(entry.second).value_or(Order{false}).standing;
         });
}

std::optional<Settings> last_settings(const Ledger& ledger, Settings own) {
  const LedgerSection& orders = ledger.section(kOrderSection);
  const auto stored = orders.find(kSettingsSubject);
  const auto order = stored != orders.end() ? decode_order(stored->second) : std::nullopt;
  return settings_of(order ? &*order : nullptr, std::move(own));
}

bool is_outdated_by_peer(const Ledger& ledger, const Settings& file) {
  return file_record_says(ledger, kFileOutdatedKey, kByPeer) &&
         file_record_says(ledger, kFilePolicyKey, digest_text(policy_digest(file)));
}

IntentStore::IntentStore(EventLoop& loop, Ledger& ledger, Guid own_port, Settings file, EventSink events)
    : ledger_(ledger),
      book_(loop, ledger, own_port, std::move(events)),
      job_book_(book_, own_port),
      file_{.observe = file.observe},
      kept_(KeptMemberships::load(ledger)),
      stored_revision_(book_.revision()),
      announcing_(loop),
      storing_again_(loop) {
  book_.watch([this](const std::string& subject) { book_changed(subject); });
  read_file(std::move(file));
}

std::shared_ptr<const Intent> IntentStore::current() const {
  if (current_ && !tenants_changed_) return current_;
  tenants_changed_ = false;
  const std::shared_ptr<const Tenants>& ordered = tenant_book_.current();
  const std::shared_ptr<const Tenants>& tenants = secured_tenants_ ? secured_tenants_ : ordered;
  const uint64_t revision = book_.revision() - (ordered->mark().orders - tenants->mark().orders);
  if (current_) {
    Intent moved = *current_;
    moved.revision = revision;
    moved.tenants = tenants;
    moved.jobs = job_book_.current();
    return current_ = std::make_shared<const Intent>(std::move(moved));
  }
  const KeySource& key = settings_->keys.current;
  Intent intent{.revision = revision,
                .settings = settings_,
                .policy = policy_,
                .tenants = tenants,
                .jobs = job_book_.current(),
                .edition = ++edition_,
                .peer_changes = peer_changes_,
                .key_stored = key == KeySource{} || key == stored_key_,
                .rebalances = rebalances_,
                .reloads = reloads_};
  for (const auto& [subject, order] : book_.orders()) {
    std::vector<PlaceOrder>* list = subject.starts_with(kDisableSubject)
                                        ? (order.standing ? &intent.disabled : &intent.enabled)
                                    : subject.starts_with(kDrainSubject) && order.standing ? &intent.drains
                                                                                           : nullptr;
    if (subject.starts_with(kQuarantineSubject) && order.standing) list = &intent.quarantined;
    if (list == nullptr) continue;
    if (auto place = decode_place(order.content)) list->push_back({subject, order.version(), std::move(*place)});
  }
  return current_ = std::make_shared<const Intent>(std::move(intent));
}

void IntentStore::replicate_to(Replicas* replicas) {
  replicas_ = replicas;
  choose_settings();
}

void IntentStore::secure(std::function<void(Durability)> done) {
  ledger_.flush(
      [this, alive = std::weak_ptr(alive_), revision = book_.revision(), done = std::move(done)](bool stored) {
        if (alive.expired()) return;
        if (stored) stored_revision_ = std::max(stored_revision_, revision);
        if (replicas_ == nullptr) return done({stored});
        replicas_->replicate([alive, stored, done](bool replicated) {
          if (!alive.expired()) done({stored, replicated});
        });
      });
}

Revisions IntentStore::revisions() const {
  Revisions revisions{.given = book_.revision(), .stored = stored_revision_};
  if (replicas_ != nullptr) revisions.replicated = replicas_->replicated_revision();
  return revisions;
}

void IntentStore::read_file(Settings file) {
  file.observe = file_.observe;
  file_ = std::move(file);
  const std::string before = std::exchange(file_text_, encode_subnet_settings(file_));
  just_edited_ = !before.empty() && before != file_text_;
  file_edited_ |= just_edited_;
  const auto changed = [this](const char* key, uint64_t digest) {
    if (file_record_says(ledger_, key, digest_text(digest))) return false;
    ledger_.put(kFileSection, key, digest_text(digest));
    return true;
  };
  const uint64_t policy = sm::policy_digest(file_);
  const bool edited = changed(kFileDigestKey, digest_of(file_text_));
  const bool policy_edited = changed(kFilePolicyKey, policy);
  // An edit of something else does not bring old partitions up to date.
  if (policy_edited || (edited && !kept_.in_force() && ordered_policy_digest() == policy)) mark_file(false);
  choose_settings();
}

std::optional<uint64_t> IntentStore::ordered_policy_digest() const {
  const auto settings = settings_of(book_.find(kSettingsSubject));
  return settings ? std::optional(sm::policy_digest(*settings)) : std::nullopt;
}

bool IntentStore::file_is_outdated() const {
  return (file_differs() || kept_.in_force()) && ledger_.section(kFileSection).contains(kFileOutdatedKey);
}

bool IntentStore::file_is_news() const {
  const Order* last = book_.find(kSettingsSubject);
  const bool edited = !ledger_.section(kFileSection).contains(kFileOutdatedKey);
  return just_edited_ || (edited && (last != nullptr ? last->content != file_text_ || kept_.in_force() : file_edited_));
}

bool IntentStore::follows_order() const { return has_peers() || file_record_says(ledger_, kFileOutdatedKey, kByPeer); }

void IntentStore::mark_file(bool outdated) {
  if (!outdated) return ledger_.erase(kFileSection, kFileOutdatedKey);
  ledger_.put(kFileSection, kFileOutdatedKey, follows_order() && file_differs() ? kByPeer : "");
}

void IntentStore::lead(bool leading) {
  leading_ = leading;
  if (std::exchange(secured_tenants_, nullptr)) note_tenants();
  if (!leading) return;
  migrate_drains();
  migrate_key_history(ledger_, book_);
  note_change();
}

void IntentStore::order_file(const std::string& by, bool force) {
  if (force || current()->tenants->empty()) ++reloads_;
  // Even if this manager's last order says the same, since another manager may have a later one.
  give_file(by);
  keep({});
  note_change();
}

void IntentStore::confirm_settings(bool after_another_master) {
  if (file_is_outdated() || (after_another_master && kept_.in_force())) return;
  const Order* last = book_.find(kSettingsSubject);
  if (last != nullptr && has_peers()) return;
  if (last == nullptr) {
    give_file("");
  } else {
    // Nobody knows when the file was edited.
    last->content == file_text_ ? mark_file(false) : give_file("the configuration file", true);
  }
  keep({});
}

void IntentStore::give_file(const std::string& by, bool unknown_age) {
  mark_file(false);
  giving_ = true;
  book_.give(kSettingsSubject, {.words = "a reload of the subnet's settings", .by = by, .content = file_text_},
             unknown_age);
  giving_ = false;
}

void IntentStore::release_memberships() {
  keep({});
  if (!file_differs()) mark_file(false);
  // Peers may come later, and must then find the settings that are in force.
  if (leading_ && !has_peers()) confirm_settings(true);
}

void IntentStore::order_rebalance(RebalanceTerms terms) {
  ++rebalances_.count;
  if (terms == RebalanceTerms::MayDisrupt) rebalances_.last_that_may_disrupt = rebalances_.count;
  if (terms == RebalanceTerms::Unconditional) rebalances_.last_unconditional = rebalances_.count;
  note_change();
}

void IntentStore::order_tenants(const TenantChange& change, const std::string& words, const std::string& by,
                                std::vector<Guid> standbys, std::function<void(Durability)> done) {
  if (!secured_tenants_) secured_tenants_ = tenant_book_.current();
  giving_ = true;
  tenant_book_.give(change, words, by);
  giving_ = false;

  // The disk and the standbys work at the same time.
  struct Progress {
    Durability durability;
    int awaited = 0;
  };
  const auto progress = std::make_shared<Progress>(Progress{.awaited = standbys.empty() ? 1 : 2});
  if (has_peers()) progress->durability.replicated = false;
  const auto step = [this, alive = std::weak_ptr(alive_), progress, tenants = tenant_book_.current(),
                     revision = book_.revision(), needed = !standbys.empty(), done = std::move(done)] {
    if (alive.expired() || --progress->awaited > 0) return;
    if (progress->durability.stored) stored_revision_ = std::max(stored_revision_, revision);
    if (secured_tenants_ && tenants->mark().orders > secured_tenants_->mark().orders) {
      secured_tenants_ = tenants;
      // A whole pass first tells the standby, in SMInfo, that it lacks an order.
      needed && progress->durability.replicated != true ? note_change() : note_tenants();
    }
    done(progress->durability);
  };
  ledger_.flush([progress, step](bool stored) {
    progress->durability.stored = stored;
    step();
  });
  if (standbys.empty()) return;
  replicas_->replicate_to_all(std::move(standbys), [progress, step](bool replicated) {
    progress->durability.replicated = replicated;
    step();
  });
}

void IntentStore::keep(KeptMemberships memberships) {
  if (memberships == kept_) return;
  if (memberships.in_force() && memberships.predecessors != kept_.predecessors) mark_file(true);
  kept_ = std::move(memberships);
  kept_.store(ledger_);
  choose_policy();
}

void IntentStore::book_changed(const std::string& subject) {
  if (subject.starts_with(kJobSubject)) {
    job_book_.note_change(subject);
    return note_tenants();
  }
  if (subject.starts_with(kTenantSubject)) {
    tenant_book_.note_change(subject);
    if (giving_) return;
    // A peer's order may be in the hardware already, so no pass may go without it.
    secured_tenants_.reset();
    if (!leading_) return note_tenants();
    ++peer_changes_;
  }
  if (subject == kSettingsSubject && (has_peers() || file_differs())) {
    const uint64_t policy_before = policy_digest_;
    if (book_.find(subject)->content != text_in_force_) choose_settings();
    if (!giving_ && policy_digest_ != policy_before) ++peer_changes_;
    // Even an order that restores what this manager last knew may be later than the edit of its file.
    if (file_differs()) mark_file(true);
  }
  note_change();
}

void IntentStore::choose_settings() {
  const Order* order = follows_order() ? book_.find(kSettingsSubject) : nullptr;
  std::optional<Settings> ordered;
  if (order != nullptr && order->content != file_text_) ordered = decode_subnet_settings(order->content, file_);
  // Encoded again, since another release may write the same settings in other words.
  text_in_force_ = ordered ? encode_subnet_settings(*ordered) : file_text_;
  if (ordered) {
    // Ports may hold the file's keys from before this manager had peers.
    std::vector<KeySource>& previous = ordered->keys.previous;
    previous.push_back(file_.keys.current);
    previous.insert(previous.end(), file_.keys.previous.begin(), file_.keys.previous.end());
  }
  settings_ = std::make_shared<const Settings>(ordered ? std::move(*ordered) : file_);
  policy_digest_ = sm::policy_digest(*settings_);
  choose_policy();
}

void IntentStore::choose_policy() {
  // The tenants' broadcast groups stay, for the members that are kept.
  const auto with_tenants = [this] { return tenant_book_.current()->with_partitions(settings_->policy); };
  policy_ = kept_.in_force() ? std::make_shared<const Policy>(kept_.applied_to(with_tenants()))
                             : std::shared_ptr<const Policy>(settings_, &settings_->policy);
  note_change();
}

// Release 0.1 kept a drain by its port, with the name "leaf1:17 - spine1:1" or "spine1".
void IntentStore::migrate_drains() {
  for (const auto& [key, name] : LedgerSection(ledger_.section(kFirstDrainSection))) {
    const std::string subject = std::string(kDrainSubject) + key;
    if (const auto port = parse_port_key(key); port && book_.find(subject) == nullptr) {
      const Place place{*port, printable(name.substr(0, name.find(fmt::format(":{} - ", raw(port->port)))))};
      book_.give(subject, {.words = "drain " + place.words(), .content = encode_place(place)});
    }
    ledger_.erase(kFirstDrainSection, key);
  }
}

void IntentStore::note_change() {
  current_.reset();
  announce();
}

void IntentStore::note_tenants() {
  tenants_changed_ = true;
  announce();
}

void IntentStore::announce() {
  if (announcing_.pending()) return;
  announcing_.start({}, [this] {
    store_key();
    if (changed_) changed_();
  });
}

/// Also follows the revision that is stored. A peer gets the key first if it can, since it may have to take over.
void IntentStore::store_key() {
  const KeySource key = leading_ ? settings_->keys.current : stored_key_;
  if (leading_) remember_key(book_, key);
  if (key == stored_key_ && stored_revision_ == book_.revision()) return;
  secure([this, key](Durability durability) {
    if (!durability.stored) return storing_again_.start(kStoreAgainAfter, [this] { store_key(); });
    if (std::exchange(stored_key_, key) != key) note_change();
  });
}

}  // namespace weft::sm
