#pragma once

// The owner of the Intent. It makes one from the configuration file and the OrderBook.
//
// The subnet's settings (see encode_subnet_settings) are an order too. With peers, that order is in force on every
// manager, whatever its file says, and only a reload on the master changes it. Without peers the file is in force,
// unless the order of a former peer has outdated it.

#include <functional>
#include <memory>
#include <optional>

#include "sm/intent/intent.h"
#include "sm/intent/job_book.h"
#include "sm/intent/kept_memberships.h"
#include "sm/intent/order_book.h"
#include "sm/intent/tenant_book.h"
#include "sm/model/status.h"

namespace weft::sm {

/// These are for a ledger that no manager is running on.
bool has_drains_or_quarantines(const Ledger& ledger);
/// Those that belong to one manager are taken from `own`.
std::optional<Settings> last_settings(const Ledger& ledger, Settings own = {});
/// Whether a peer has ordered other settings since this manager's file was edited, and `file` still has its partitions.
bool is_outdated_by_peer(const Ledger& ledger, const Settings& file);

class IntentStore {
 public:
  struct Durability {
    bool stored = false;
    std::optional<bool> replicated;  ///< None without peers.
  };

  IntentStore(EventLoop& loop, Ledger& ledger, Guid own_port, Settings file, EventSink events);

  std::shared_ptr<const Intent> current() const;
  /// The reference holds until the intent next changes.
  const Settings& settings() const { return *settings_; }
  /// `changed` is called from the loop, once for changes that come together.
  void watch(std::function<void()> changed) { changed_ = std::move(changed); }

  OrderBook& book() { return book_; }
  const OrderBook& book() const { return book_; }
  void replicate_to(Replicas* replicas);
  bool has_peers() const { return replicas_ != nullptr; }
  /// Calls back, from the loop, with how safe all that has been ordered so far is.
  void secure(std::function<void(Durability)> done);
  /// All but `applied`.
  Revisions revisions() const;
  uint64_t policy_digest() const { return policy_digest_; }

  /// Takes what the configuration file says now. `observe` cannot change.
  void read_file(Settings file);
  /// Whether the file's settings for the subnet are other than those in force.
  bool file_differs() const { return file_text_ != text_in_force_; }
  /// Whether the subnet has moved on since the file was last edited, so that ordering it may undo later orders.
  bool file_is_outdated() const;

  /// Whether the file has just been edited, or has been since the last order and says other things than that.
  bool file_is_news() const;

  // The rest is for a master.

  /// A master stores each new M_Key, and brings the ledger's older sections up to date.
  void lead(bool leading);
  /// Puts the file in force, on an operator's word. That vouches for the tenants too only with `force`.
  void order_file(const std::string& by, bool force);
  /// Says that this master's settings were found fit to go on with. Without peers, that makes its file an order.
  void confirm_settings(bool after_another_master);
  void order_rebalance(RebalanceTerms terms);

  /// All that has been ordered, also what is still on its way to the disk.
  TenantBook& tenant_book() { return tenant_book_; }
  bool replicates_to(Guid port) const { return replicas_ != nullptr && replicas_->reaches(port); }
  /// The intent has the change once it is stored here and by `standbys`, or that has failed. `done` is called then.
  void order_tenants(const TenantChange& change, const std::string& words, const std::string& by,
                     std::vector<Guid> standbys, std::function<void(Durability)> done);

  JobBook& job_book() { return job_book_; }

  const KeptMemberships& kept() const { return kept_; }
  void keep(KeptMemberships memberships);
  /// For when another manager has confirmed the policy.
  void release_memberships();

 private:
  void book_changed(const std::string& subject);
  void give_file(const std::string& by, bool unknown_age = false);
  std::optional<uint64_t> ordered_policy_digest() const;
  void choose_settings();
  void choose_policy();
  bool follows_order() const;
  void mark_file(bool outdated);
  void migrate_drains();
  void note_change();
  void note_tenants();
  void announce();
  void store_key();

  Ledger& ledger_;
  OrderBook book_;
  mutable TenantBook tenant_book_{book_};
  mutable JobBook job_book_;
  // As the intent has them. Null while it has all that have been ordered.
  std::shared_ptr<const Tenants> secured_tenants_;
  bool giving_ = false;  // The order that the book is telling of is this manager's own.
  uint64_t peer_changes_ = 0;
  mutable uint64_t edition_ = 0;
  Replicas* replicas_ = nullptr;
  std::function<void()> changed_;
  Settings file_;
  std::string file_text_, text_in_force_;  // The subnet's settings, encoded.
  KeptMemberships kept_;
  std::shared_ptr<const Settings> settings_;
  std::shared_ptr<const Policy> policy_;
  uint64_t policy_digest_ = 0;
  Rebalances rebalances_;
  uint64_t reloads_ = 0;
  uint64_t stored_revision_;
  KeySource stored_key_;
  bool file_edited_ = false;  // While this process has run.
  bool just_edited_ = false;  // Between the last two readings.
  bool leading_ = false;
  mutable std::shared_ptr<const Intent> current_;  // Null when it has to be made anew.
  mutable bool tenants_changed_ = false;           // Or the jobs, since current_ was made.
  Timer announcing_, storing_again_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace weft::sm
