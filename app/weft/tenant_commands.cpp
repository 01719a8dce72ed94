#include <fmt/format.h>

#include <ostream>

#include "api/routes.h"
#include "api/tenants/isolation.h"
#include "api/tenants/reports.h"
#include "app/weft/cli/table.h"
#include "app/weft/commands.h"
#include "app/weft/nvme_losses.h"

namespace weft::app {
namespace {

void show_tenant_list(std::ostream& out, const api::TenantList& list) {
  if (list.tenants.empty()) return void(out << "There are no tenants. `weft tenant create NAME` makes one.\n");
  Table table({"TENANT", "PKEY", "PORTS", "ABSENT", "NOT ENFORCED", "SHARED", "SERVERS"});
  for (const api::TenantSummary& each : list.tenants) {
    table.add({each.name, each.pkey, cell(each.ports), cell(each.absent), cell(each.not_enforced), cell(each.shared),
               cell(each.servers)});
  }
  table.print(out);
}

void show_tenant_details(std::ostream& out, const api::TenantDetails& tenant) {
  out << fmt::format("The tenant '{}' has the key {} and {}.\n", tenant.name, tenant.pkey,
                     counted(tenant.ports, "port"));
  Table table({"SERVER", "PORT GUID", "PORT", "AS", "STATE"});
  for (const api::TenantMember& each : tenant.members) {
    table.add({cell(each.server), cell(each.port_guid), cell(each.port), cell(each.standing),
               each.problem ? "not enforced: " + *each.problem : cell(each.state)});
  }
  if (!table.empty()) table.print(out << '\n');
}

void show_tenant_outcome(std::ostream& out, const api::TenantOutcome& outcome) {
  out << outcome.message << '\n';
  if (!outcome.dry_run || outcome.ports.empty()) return;
  Table table({"SERVER", "PORT GUID", "NOW IN", "THEN IN"});
  for (const api::OrderedPort& each : outcome.ports)
    table.add({cell(each.server), cell(each.port_guid), cell(each.before), cell(each.after)});
  table.print(out << '\n');
  if (!outcome.losses.empty()) show_nvme_losses(out << '\n', {outcome.losses}, false);
}

void show_isolation(std::ostream& out, const api::IsolationReport& report) {
  if (report.tenants.empty()) out << "There are no tenants.\n";
  bool reaches_hosts = false;
  for (const api::TenantIsolation& tenant : report.tenants) {
    out << fmt::format("{}The tenant '{}' ({}) is {}: {} read{}.\n", &tenant == report.tenants.data() ? "" : "\n",
                       tenant.name, tenant.pkey, tenant.isolated ? "apart from the others" : "NOT as ordered",
                       counted(tenant.ports, "port"),
                       tenant.absent.empty() ? "" : fmt::format(", {} absent", tenant.absent.size()));
    for (const std::string& problem : tenant.problems) out << "  " << problem << ".\n";
    Table table({"REACHES", "PORTS", "IN PARTITION", "NODES"});
    for (const api::TenantReach& each : tenant.reaches) {
      table.add({cell(each.kind), cell(each.ports), each.partition, each.nodes});
      reaches_hosts |= each.kind == api::ReachKind::Host && each.pkey == sm::pkey_text(sm::kDefaultPartition);
    }
    if (!table.empty()) table.print(out);
  }
  for (const std::string& problem : report.problems) out << '\n' << problem << ".\n";
  if (reaches_hosts) {
    out << "\nTenants reach other hosts through the default partition. To end that, configure\n"
           "`partitions: {default: {limited: [ALL]}}`, and keep the master's own port out of tenants.\n";
  }
}

Exit run_tenant_verify(const Invocation& call) {
  const api::IsolationReport report = call.ask(api::kVerifyTenants);
  call.print(report, show_isolation);
  return report.isolated ? Exit::Ok : Exit::Findings;
}

}  // namespace

void add_tenant_commands(Commands& commands) {
  const Parameter name{"name", "NAME", "The tenant", true};
  const Parameter hosts{"hosts", "HOSTS", "Servers or port GUIDs, such as gpu[001-016,020]", true, true};
  const Parameter force{"--force", "", "Do it even if connected NVMe hosts lose paths by it"};
  const Parameter dry_run{"--dry-run", "", "Say what would change, and change nothing"};
  const auto add = [&](const char* command, const api::RouteInfo& route, std::vector<Parameter> parameters, auto run) {
    commands.push_back({command, std::string(route.summary), Source::Daemon, std::move(parameters), run});
  };
  const auto add_order = [&](const char* command, const api::Route<api::TenantOutcome>& route,
                             std::vector<Parameter> parameters) {
    add(command, route, std::move(parameters), ask_and_print(route, show_tenant_outcome));
  };
  commands.push_back({"tenant", "Keep groups of servers apart, each in a partition of its own"});
  add_order("tenant create", api::kCreateTenant,
            {name, {"--pkey", "KEY", "Its P_Key, such as 0x0123; by default a free one"}, dry_run, force});
  add_order("tenant add", api::kAddToTenant, {name, hosts, dry_run});
  add_order("tenant move", api::kMoveToTenant, {name, hosts, dry_run});
  add_order("tenant remove", api::kRemoveFromTenant, {name, hosts, dry_run});
  add_order("tenant share", api::kShareWithTenant, {name, hosts, dry_run});
  add_order("tenant unshare", api::kUnshareWithTenant, {name, hosts, dry_run});
  add_order("tenant accept", api::kAcceptSpares, {{"hosts", "HOSTS", "Servers or a host list", true}, dry_run});
  add_order("tenant delete", api::kDeleteTenant, {name, dry_run, force});
  add("tenant list", api::kTenants, {}, ask_and_print(api::kTenants, show_tenant_list));
  add("tenant show", api::kTenant, {name}, ask_and_print(api::kTenant, show_tenant_details));
  add("tenant verify", api::kVerifyTenants, {{"name", "NAME", "Only this tenant"}}, run_tenant_verify);
}

}  // namespace weft::app
