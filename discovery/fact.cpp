#include "discovery/fact.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/stored_json.h"
#include "discovery/network.h"

namespace weft::discovery {
namespace {

using FactJson = nlohmann::json;
using FactTexts = std::vector<std::string>;

// Each type's fields are listed once, for a FieldWriter and a FieldReader alike. One that is absent has its default,
// and one that is unknown is passed over, so a later release can add fields.

template <class Visitor>
void visit_fields(Address& address, Visitor& field) {
  field("transport", address.transport);
  field("address", address.host);
  field("port", address.port);
}

template <class Visitor>
void visit_fields(Entry& entry, Visitor& field) {
  visit_fields(entry.address, field);
  field("kind", entry.kind);
  field("nqn", entry.nqn);
  field("provider", entry.provider);
  field("pkey", entry.pkey);
  field("port_guid", entry.port_guid);
  field("port_id", entry.port_id);
  field("controller_id", entry.controller_id);
  field("admin_queue_size", entry.admin_queue_size);
  field("requirements", entry.requirements);
  field("security", entry.security);
  field("allowed_hosts", entry.allowed_hosts);
  field("source", entry.source);
  field("owner", entry.owner);
  field("restricted", entry.restricted);
}

template <class Visitor>
void visit_fields(HostRecord& host, Visitor& field) {
  std::vector<uint8_t> id(host.id.begin(), host.id.end());
  visit_fields(host.address, field);
  field("nqn", host.nqn);
  field("id", id);
  field("name", host.name);
  field("version", host.version);
  field("symbolic_name", host.symbolic_name);
  host.id.assign(id.begin(), id.end());
}

template <class Visitor>
void visit_fields(Zone& zone, Visitor& field) {
  field("name", zone.name);
  field("hosts", zone.hosts);
  field("subsystems", zone.subsystems);
  field("tenants", zone.tenants);
}

template <class Visitor>
void visit_fields(HostSettings& host, Visitor& field) {
  field("port_guids", host.port_guids);
  field("addresses", host.addresses);
  field("server", host.server);
}

template <class Visitor>
void visit_fields(PullTarget& target, Visitor& field) {
  visit_fields(target.address, field);
  field("nqn", target.nqn);
  field("host_nqn", target.host_nqn);
  field("port_guid", target.port_guid);
  field("allowed_hosts", target.allowed_hosts);
}

template <class Visitor>
void visit_fields(Tenant& tenant, Visitor& field) {
  field("servers", tenant.servers);
  field("port_guids", tenant.port_guids);
}

struct FieldWriter {
  FactJson object = FactJson::object();

  template <class T>
  void operator()(const char* name, const T& value) {
    object[name] = value;
  }
  void operator()(const char* name, const FactTexts& texts) {
    if (!texts.empty()) object[name] = texts;
  }
  void operator()(const char* name, const std::optional<FactTexts>& texts) {
    if (texts) object[name] = *texts;
  }
};

struct FieldReader {
  const FactJson& object;

  template <class T>
  void operator()(const char* name, T& value) const {
    if (const auto found = object.find(name); found != object.end()) found->get_to(value);
  }
  void operator()(const char* name, std::optional<FactTexts>& texts) const {
    if (object.contains(name)) (*this)(name, texts.emplace());
  }
};

template <class T>
FactJson json_of_value(T value) {
  FieldWriter writer;
  visit_fields(value, writer);
  return std::move(writer.object);
}

FactJson json_of_value(const std::vector<Entry>& entries) {
  FactJson list = FactJson::array();
  for (const Entry& entry : entries) list.push_back(json_of_value(entry));
  return list;
}

FactJson json_of_value(std::monostate) { return {}; }
FactJson json_of_value(const std::string& text) { return text; }

void insist_of_fact(bool holds, const char* what) {
  if (!holds) throw Failure(fmt::format("{} is garbled", what));
}

template <class T>
T value_in_json(const FactJson& object) {
  insist_of_fact(object.is_object(), "an object");
  T value;
  FieldReader reader{object};
  visit_fields(value, reader);
  if constexpr (requires { value.address; }) {
    const Address& address = value.address;
    insist_of_fact(address.transport >= Transport::Rdma && address.transport <= Transport::Tcp &&
                       canonical_host(address.transport, address.host) == address.host,
                   "an address");
    check_nqn(value.nqn);
  }
  return value;
}

Entry entry_in_json(const FactJson& object) {
  auto entry = value_in_json<Entry>(object);
  insist_of_fact(entry.kind >= EntryKind::Referral && entry.kind <= EntryKind::Subsystem &&
                     entry.provider >= Provider::Unspecified && entry.provider <= Provider::Iwarp &&
                     entry.source <= Source::Pull,
                 "a path");
  return entry;
}

Fact::Value value_in_fact(const Fact& fact) {
  using namespace subjects;
  const std::string_view subject = std::string_view(fact.subject).substr(fact.is(kOwn) ? kOwn.size() : 0);
  const auto json = [&] { return parse_stored_json(fact.content); };
  const auto named = [&](std::string_view kind, const auto& name) {
    insist_of_fact(subject == of(kind, name), "a subject");
  };
  if (subject.starts_with(kPath) || subject.starts_with(kFilePath)) {
    Entry entry = entry_in_json(json());
    named(subject.starts_with(kPath) ? kPath : kFilePath, entry.key());
    return entry;
  }
  if (subject.starts_with(kHost)) {
    auto host = value_in_json<HostRecord>(json());
    named(kHost, host.key());
    insist_of_fact(host.id.size() <= 16 && host.symbolic_name.size() <= 1024, "a registration");
    return host;
  }
  if (subject.starts_with(kPulled)) {
    const FactJson list = json();
    insist_of_fact(list.is_array() && list.size() <= kMostEntries, "a pulled log");
    std::vector<Entry> entries;
    for (const FactJson& item : list) entries.push_back(entry_in_json(item));
    return entries;
  }
  if (subject.starts_with(kFilePull)) {
    auto target = value_in_json<PullTarget>(json());
    named(kFilePull, target.origin());
    return target;
  }
  if (subject.starts_with(kFileHost)) {
    auto host = value_in_json<HostSettings>(json());
    for (std::string& address : host.addresses) address = canonical_network(address);
    return host;
  }
  if (subject.starts_with(kFileZone)) return value_in_json<Zone>(json());
  if (subject.starts_with(kTenant)) return value_in_json<Tenant>(json());
  if (subject == kFileZoning) return fact.content;
  if (subject == kInstallation) check_nqn(fact.content);
  return {};
}

}  // namespace

std::string subjects::of(std::string_view kind, const Entry::Key& key) {
  return fmt::format("{}{} {}", kind, std::get<std::string>(key), to_string(std::get<Address>(key)));
}

std::string content_of(const Fact::Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  return std::visit([](const auto& held) { return json_of_value(held); }, value)
      .dump(-1, ' ', false, FactJson::error_handler_t::replace);
}

FactPointer read_fact(std::string subject, int64_t stamp, std::string content) try {
  constexpr int64_t kLastStamp = INT64_MAX / 4 * 3;  // Leaves room for later ones.
  insist_of_fact(stamp < kLastStamp && !subject.empty() && plain_text(subject) == subject, "a subject or its stamp");
  const auto fact = std::make_shared<Fact>(Fact{std::move(subject), stamp, std::move(content)});
  if (fact->standing()) fact->value = value_in_fact(*fact);
  return fact;
} catch (const FactJson::exception&) {
  throw Failure("a fact is garbled");
} catch (const Error& error) {
  throw Failure(fmt::format("a fact is garbled: {}", error.what()));
}

}  // namespace weft::discovery
