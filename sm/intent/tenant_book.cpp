#include "sm/intent/tenant_book.h"

#include "base/quantities.h"
#include "sm/intent/encoding.h"

namespace weft::sm {
namespace {

constexpr std::string_view kTenantKeySubject = "tenant key ";
constexpr std::string_view kTenantPortSubject = "tenant port ";
constexpr std::string_view kDeletedTenantSubject = "tenant deleted ";  // By name, since keys are used again.

std::string subject_of(const Tenant& tenant) { return std::string(kTenantKeySubject) + pkey_text(tenant.key); }
std::string subject_of(Guid port) { return std::string(kTenantPortSubject) + to_string(port); }

}  // namespace

TenantBook::TenantBook(OrderBook& book) : book_(book) {
  for (const auto& [subject, order] : book.orders()) {
    if (subject.starts_with(kTenantSubject)) unread_.insert(subject);
  }
}

const std::shared_ptr<const Tenants>& TenantBook::current() {
  if (unread_.empty()) return current_;
  const auto next = std::make_shared<Tenants>(*current_);
  std::optional<Tenants::ByKey> definitions;
  std::optional<Tenants::Names> deleted;
  std::map<size_t, Tenants::Shard> shards;
  for (const std::string& subject : std::exchange(unread_, {})) {
    const Order& order = *book_.find(subject);
    count_versions(*next, subject, order);
    if (subject.starts_with(kTenantKeySubject)) {
      const auto key = static_cast<PKey>(parse_unsigned(subject.substr(kTenantKeySubject.size())).value_or(0));
      if (subject != subject_of(Tenant{.key = key})) continue;
      if (!definitions) definitions = next->all();
      definitions->erase(key);
      auto tenant = order.standing ? decode_tenant(order.content) : std::nullopt;
      if (tenant && tenant->key == key) definitions->emplace(key, std::move(*tenant));
    } else if (subject.starts_with(kDeletedTenantSubject)) {
      if (!deleted) deleted = *next->deleted_;
      deleted->insert(subject.substr(kDeletedTenantSubject.size()));
    } else if (subject.starts_with(kTenantPortSubject)) {
      const Guid guid = parse_guid(subject.substr(kTenantPortSubject.size())).value_or(Guid{});
      if (guid == Guid{} || subject != subject_of(guid)) continue;
      const size_t index = Tenants::shard_of(guid);
      const auto [shard, first] = shards.try_emplace(index);
      if (first && next->shards_[index]) shard->second = *next->shards_[index];
      shard->second.erase(guid);
      TenantPort port = decode_tenant_port(order.content).value_or(TenantPort{});
      name_port(guid, port.server);
      if (order.standing || port.left) shard->second[guid] = std::make_shared<const TenantPort>(std::move(port));
    }
  }
  if (definitions && *definitions != next->all()) {
    next->definitions_ = std::make_shared<const Tenants::ByKey>(std::move(*definitions));
  }
  if (deleted) next->deleted_ = std::make_shared<const Tenants::Names>(std::move(*deleted));
  for (auto& [index, shard] : shards) next->shards_[index] = std::make_shared<const Tenants::Shard>(std::move(shard));
  next->mark_.any = !next->empty();
  return current_ = next;
}

void TenantBook::count_versions(Tenants& tenants, const std::string& subject, const Order& order) {
  TenantMark now{.orders = order.version()};
  for (const auto& [manager, given] : order.versions) {
    now.sum += given * Tenants::weight_of(manager);
    tenants.givers_.insert(manager);
  }
  const TenantMark before = std::exchange(marks_[subject], now);
  tenants.mark_.orders += now.orders - before.orders;
  tenants.mark_.sum += now.sum - before.sum;
}

void TenantBook::name_port(Guid guid, const std::string& server) {
  std::string& known = server_of_[guid];
  by_server_.erase({known, guid});
  known = lower_case(server);
  if (!known.empty()) by_server_.emplace(known, guid);
}

uint64_t TenantBook::version_of(PKey key) const {
  const Order* order = book_.find(subject_of(Tenant{.key = key}));
  return order != nullptr ? order->version() : 0;
}

std::vector<Guid> TenantBook::ports_named(std::string_view server) {
  current();
  const std::string name = lower_case(server);
  std::vector<Guid> ports;
  for (auto at = by_server_.lower_bound({name, Guid{}}); at != by_server_.end() && at->first == name; ++at) {
    ports.push_back(at->second);
  }
  return ports;
}

// The ledger stores the changes of one turn of the loop together.
void TenantBook::give(const TenantChange& change, const std::string& words, const std::string& by) {
  for (const Tenant& tenant : change.defined) book_.give(subject_of(tenant), {true, words, by, encode_tenant(tenant)});
  for (const auto& [guid, port] : change.ports) {
    book_.give(subject_of(guid), {!port.grants.empty(), words, by, encode_tenant_port(port)});
  }
  for (const Tenant& tenant : change.deleted) {
    book_.give(subject_of(tenant), {false, words, by});
    book_.give(std::string(kDeletedTenantSubject) + tenant.name, {false, words, by});
  }
}

std::shared_ptr<const Tenants> stored_tenants(EventLoop& loop, Ledger& ledger) {
  OrderBook book(loop, ledger, Guid{}, {});
  return TenantBook(book).current();
}

}  // namespace weft::sm
