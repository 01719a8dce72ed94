#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "api/nvme/changes.h"
#include "api/nvme/reports.h"
#include "api/routes.h"
#include "app/weft/cli/table.h"
#include "app/weft/commands.h"
#include "app/weft/nvme_losses.h"
#include "base/words.h"

namespace weft::app {
namespace {

/// A table whose first two columns are each path's subsystem and address.
class PathTable {
 public:
  explicit PathTable(std::initializer_list<std::string> headings) : table_(joined("SUBSYSTEM", "ADDRESS", headings)) {}

  void add(const api::NvmeEntry& path, const std::vector<std::string>& cells) {
    table_.add(joined(path.kind == api::NvmePathKind::Referral ? "(referral)" : path.nqn, address_text(path), cells));
  }
  void print(std::ostream& out) const { table_.print(out); }

 private:
  static std::vector<std::string> joined(const std::string& first, const std::string& second,
                                         std::vector<std::string> rest) {
    rest.insert(rest.begin(), {first, second});
    return rest;
  }

  Table table_;
};

void show_nvme_status(std::ostream& out, const api::NvmeStatus& status) {
  if (status.listeners.empty()) {
    out << "The discovery controller is off. Give the configuration an nvme: section to turn it on.\n";
    return;
  }
  Table table;
  table.add({"NQN", status.nqn});
  for (const std::string& reason : status.withheld) table.add({"No log", reason});
  for (const api::NvmeListener& listener : status.listeners) {
    table.add({listener.problem ? "Not listening" : "Listening",
               address_text(listener) + (listener.problem ? ": " + *listener.problem : "")});
  }
  for (const api::NvmePull& pull : status.pulls) {
    table.add(
        {"Pulling", fmt::format("{}: {}{}{}", address_text(pull), counted(pull.entries, "path"),
                                pull.restricted > 0 ? fmt::format(" ({} hidden from strangers)", pull.restricted) : "",
                                pull.problem ? "; " + *pull.problem : "")});
  }
  if (status.host_nqn) table.add({"Pulls as", *status.host_nqn});
  table.add({"Storage", fmt::format("{}, {} ({} down), {}, zoning {}", counted(status.subsystems, "subsystem"),
                                    counted(status.entries, "path"), status.entries_down, counted(status.zones, "zone"),
                                    status.zoning ? "on" : "off")});
  table.add(
      {"Hosts", fmt::format("{} ({} persistent, at most {}), {} registered", counted(status.connections, "connection"),
                            status.persistent_connections, status.connection_limit, status.registered_hosts)});
  if (status.store_problem) table.add({"Store", *status.store_problem});
  if (status.replication_problem) table.add({"Peers", *status.replication_problem});
  table.print(out);
}

Exit run_nvme_status(const Invocation& call) {
  const api::NvmeStatus status = call.ask(api::kNvmeStatus);
  call.print(status, show_nvme_status);
  const auto troubled = [](const api::NvmeListener& endpoint) { return endpoint.problem.has_value(); };
  return std::ranges::any_of(status.listeners, troubled) || std::ranges::any_of(status.pulls, troubled) ||
                 status.store_problem || !status.withheld.empty() || status.replication_problem
             ? Exit::Findings
             : Exit::Ok;
}

void show_nvme_subsystems(std::ostream& out, const api::NvmeSubsystems& reply) {
  if (reply.subsystems.empty() && reply.referrals.empty()) {
    out << "No subsystems. List them under nvme: in the configuration, or use `weft nvme add` or `weft nvme import`.\n";
    return;
  }
  PathTable table({"PORT GUID", "STATE", "SOURCE", "ZONES"});
  const auto add = [&](const std::vector<api::NvmePath>& paths) {
    for (const api::NvmePath& path : paths)
      table.add(path, {cell(path.port_guid), cell(path.state), path.source, cell(path.zones)});
  };
  for (const api::NvmeSubsystem& subsystem : reply.subsystems) add(subsystem.ports);
  add(reply.referrals);
  table.print(out);
}

void show_nvme_hosts(std::ostream& out, const api::NvmeHosts& reply) {
  Table table({"HOST", "REGISTERED AS", "CONNECTED FROM", "KEY", "TIED TO", "PORT GUIDS", "ZONES"});
  for (const api::NvmeHost& host : reply.hosts) {
    std::vector<std::string> names, peers;
    names.reserve(host.registrations.size());
    peers.reserve(host.connections.size());
    for (const auto& record : host.registrations)
      names.push_back(fmt::format("{} ({})", cell(record.name), cell(record.address)));
    for (const auto& connection : host.connections) peers.push_back(address_text(connection));
    table.add({cell(host.nqn), cell(names), cell(peers), host.has_tls_key ? "tls" : cell(host.has_key),
               cell(host.addresses), cell(host.port_guids), cell(host.zones)});
  }
  table.empty() ? void(out << "No host is configured, registered or connected.\n") : table.print(out);
}

void show_nvme_zones(std::ostream& out, const api::NvmeZones& reply) {
  Table table({"ZONE", "HOSTS", "TENANTS", "SUBSYSTEMS", "MATCHED", "SOURCE"});
  for (const api::NvmeZone& zone : reply.zones) {
    const std::string brought =
        zone.tenants.empty() ? "" : fmt::format(" ({})", counted(zone.tenants_hosts.size(), "host"));
    table.add({cell(zone.name), cell(zone.hosts), cell(zone.tenants) + brought, cell(zone.subsystems),
               cell(zone.matched_subsystems), zone.source});
  }
  if (table.empty()) {
    out << (reply.zoning ? "No zones, and zoning is on: no host sees any subsystem.\n"
                         : "No zones: every host sees every subsystem.\n");
    return;
  }
  table.print(out);
  if (!reply.zoning) out << "Zoning is off: every host sees every subsystem.\n";
}

void show_nvme_explanation(std::ostream& out, const api::NvmeExplanation& reply) {
  const api::NvmeHost& host = reply.host;
  Table facts;
  facts.add({"Host", cell(host.nqn)});
  facts.add({"Zones", host.zones.empty() ? "none" : cell(host.zones)});
  facts.add({"Ports", host.port_guids.empty() ? "not configured, so partitions and distance play no part"
                                              : cell(host.port_guids)});
  if (!host.addresses.empty()) facts.add({"Tied to", cell(host.addresses)});
  if (reply.withheld) facts.add({"No log", "no host is given one for now; see `weft nvme status`"});
  facts.add({"Key", host.has_tls_key ? "it must connect with --tls"
                    : host.has_key   ? "it must authenticate by DH-HMAC-CHAP, which libnvme up to 1.16 cannot do here"
                    : reply.admitted ? "none needed"
                                     : "it has none and needs one, so it is refused"});
  facts.print(out);

  PathTable offered({"STATE", "SWITCHES AWAY"}), hidden({"WHY NOT"});
  for (const api::OfferedNvmePath& path : reply.offered) offered.add(path, {cell(path.state), cell(path.switches)});
  for (const api::HiddenNvmePath& path : reply.hidden) hidden.add(path, {path.why});
  reply.offered.empty() ? void(out << "\nIt is offered nothing.\n")
                        : offered.print(out << "\nIt is offered, in this order:\n");
  if (!reply.hidden.empty()) hidden.print(out << "\nIt is not offered:\n");
}

/// What an order that was carried out has taken from hosts is a remark beside its answer.
template <class Outcome, class Show>
Exit print_nvme_outcome(const Invocation& call, const Outcome& outcome, const Show& show_first) {
  call.print(outcome, [&](std::ostream& out, const Outcome&) {
    show_first(out, outcome);
    show_nvme_losses(outcome.applied ? call.err() : out, outcome, outcome.applied);
    out << outcome.message << '\n';
  });
  return Exit::Ok;
}

Exit print_nvme_outcome(const Invocation& call, const api::NvmeOutcome& outcome) {
  return print_nvme_outcome(call, outcome, [](std::ostream&, const api::NvmeOutcome&) {});
}

Arguments manner_in(const Arguments& arguments) {
  Arguments manner;
  for (const char* name : {"dry_run", "force"}) {
    if (arguments.flag(name)) manner.add(name, "true");
  }
  return manner;
}

Exit run_nvme_add(const Invocation& call) {
  const Arguments& arguments = call.arguments();
  const bool referral = arguments.flag("referral");
  if (!referral && !arguments.has("nqn")) throw Error("Name the subsystem by its NQN.");
  const auto text = [&](const char* name) {
    return arguments.has(name) ? std::optional(arguments.text(name)) : std::nullopt;
  };
  const auto number = [&](const char* name) {
    return arguments.has(name) ? std::optional(api::NumberOrText{arguments.text(name)}) : std::nullopt;
  };
  const api::NewNvmeEntry entry{.kind = referral ? api::NvmePathKind::Referral : api::NvmePathKind::Subsystem,
                                .nqn = text("nqn"),
                                .transport = text("transport"),
                                .address = text("address"),
                                .provider = text("provider"),
                                .tls = text("tls"),
                                .port = number("port"),
                                .port_guid = number("port_guid"),
                                .pkey = number("pkey")};
  api::read_entry(entry);  // A mistake is named even where no daemon runs.
  return print_nvme_outcome(call, call.ask(api::kNvmeAdd, manner_in(arguments), api::NewNvmeEntries{{entry}}));
}

Exit run_nvme_remove(const Invocation& call) {
  Arguments arguments = call.arguments();
  if (arguments.flag("referral") && !arguments.has("nqn")) arguments.add("nqn", std::string(discovery::kWellKnownNqn));
  arguments.erase("referral");
  if (!arguments.has("nqn")) throw Error("Name the subsystem or the host by its NQN.");
  return print_nvme_outcome(call, call.ask(api::kNvmeRemove, arguments));
}

void show_nvme_import(std::ostream& out, const api::NvmeImport& result) {
  PathTable table({"TLS", "ONLY FOR"});
  for (const api::NvmeEntry& entry : result.entries) table.add(entry, {entry.tls, cell(entry.allowed_hosts)});
  table.print(out);
  for (const std::string& note : result.skipped) out << "skipped: " << note << '\n';
}

Exit run_nvme_import(const Invocation& call) {
  const discovery::NvmetImport found = api::read_nvme_import(call.arguments());
  api::NvmeImport result{.skipped = found.skipped};
  result.message = "nothing was changed";
  api::NewNvmeEntries body;
  for (const discovery::Entry& entry : found.entries) {
    result.entries.push_back(api::nvme_entry(entry));
    body.entries.push_back(api::new_nvme_entry(entry));
  }
  Arguments manner = manner_in(call.arguments());
  if (call.arguments().flag("preview")) manner = {{"dry_run", "true"}};
  if (!call.arguments().flag("dry_run")) static_cast<api::NvmeOutcome&>(result) = call.ask(api::kNvmeAdd, manner, body);
  return print_nvme_outcome(call, result, show_nvme_import);
}

}  // namespace

void add_nvme_commands(Commands& commands) {
  const auto add = [&](const char* name, const char* summary, std::vector<Parameter> parameters,
                       std::function<Exit(const Invocation&)> run) {
    commands.push_back({name, summary, Source::Daemon, std::move(parameters), std::move(run)});
  };
  const auto add_order = [&](const char* name, const char* summary, std::vector<Parameter> parameters,
                             std::function<Exit(const Invocation&)> run) {
    parameters.push_back({"--dry-run", "", "Only show which connected hosts would lose which paths"});
    parameters.push_back({"--force", "", "Do it even if hosts lose paths as a side effect"});
    add(name, summary, std::move(parameters), std::move(run));
  };
  const auto give = [](const api::Route<api::NvmeOutcome>& route) {
    return [&route](const Invocation& call) { return print_nvme_outcome(call, call.ask(route)); };
  };
  add("nvme", "The NVMe over Fabrics discovery controller", {}, nullptr);
  add("nvme status", "Show the discovery controller's listeners, pulled targets and connections", {}, run_nvme_status);
  add("nvme subsystems", "List the paths to storage, with their sources and states", {},
      ask_and_print(api::kNvmeSubsystems, show_nvme_subsystems));
  add("nvme hosts", "List the NVMe hosts that are configured, registered or connected", {},
      ask_and_print(api::kNvmeHosts, show_nvme_hosts));
  add("nvme zones", "List the zones of hosts and subsystems", {}, ask_and_print(api::kNvmeZones, show_nvme_zones));
  add("nvme explain", "Show what storage a host is offered, and why not the rest",
      {{"host", "HOST", "Its NQN, registered name, address or port GUID", true}},
      ask_and_print(api::kNvmeExplain, show_nvme_explanation));
  add_order("nvme add", "Store a path to a subsystem, or a referral",
            {{"nqn", "NQN", "The subsystem; a referral needs none"},
             {"-t,--transport", "tcp|rdma|fc", "How hosts reach it", true},
             {"-a,--address", "ADDRESS", "An IP address, or nn-0x...:pn-0x... on Fibre Channel", true},
             {"-s,--port", "N", "4420 by default, and 8009 for a referral"},
             {"--port-guid", "GUID", "The InfiniBand port behind the address"},
             {"--provider", "NAME", "On rdma: infiniband, roce, roce-v2 or iwarp"},
             {"--pkey", "KEY", "The partition that the address is in"},
             {"--tls", "off|optional|required", "On tcp: whether the target speaks TLS 1.3"},
             {"--referral", "", "The address is another discovery controller's"}},
            run_nvme_add);
  add_order("nvme remove", "Remove the stored paths of a subsystem, or a host's registration",
            {{"nqn", "NQN", "The subsystem or host"},
             {"-t,--transport", "tcp|rdma|fc", "Only paths of this transport"},
             {"-a,--address", "ADDRESS", "Only paths to this address"},
             {"-s,--port", "N", "Only paths to this port"},
             {"--referral", "", "Remove referrals, which need no NQN"}},
            run_nvme_remove);
  add("nvme import", "Store the paths in a Linux target's nvmetcli file",
      {{"file", "FILE", "What `nvmetcli save` wrote, such as /etc/nvmet/config.json", true},
       {"-a,--address", "ADDRESS", "The target's address, for ports that listen on 0.0.0.0 or ::"},
       {"--port-guid", "GUID", "The InfiniBand port behind the file's one address"},
       {"--optional-tls", "", "Keep TLS that a port offers without demanding it"},
       {"--dry-run", "", "Only show the paths; no daemon is needed"},
       {"--preview", "", "Only show the paths, and which connected hosts would lose which"},
       {"--force", "", "Do it even if hosts lose paths as a side effect"}},
      run_nvme_import);

  const Parameter zone{"name", "ZONE", "The zone", true};
  const std::vector<Parameter> members{zone,
                                       {"--host", "NQN", "A host, or a pattern", false, true},
                                       {"--subsystem", "NQN", "A subsystem, or a pattern", false, true},
                                       {"--tenant", "NAME", "The hosts on this tenant's servers", false, true}};
  add("nvme zone", "Which hosts are offered which subsystems", {}, nullptr);
  add_order("nvme zone create", "Make a zone", members, give(api::kNvmeZoneCreate));
  add_order("nvme zone add", "Put hosts, subsystems or tenants into a zone", members, give(api::kNvmeZoneAdd));
  add_order("nvme zone remove", "Take hosts, subsystems or tenants out of a zone", members, give(api::kNvmeZoneRemove));
  add_order("nvme zone delete", "Delete a zone", {zone}, give(api::kNvmeZoneDelete));
  add("nvme resume", "Treat what is known as the whole log, and give it to hosts again", {}, give(api::kNvmeResume));
}

}  // namespace weft::app
