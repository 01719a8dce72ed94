#include <fmt/format.h>
#include <fmt/ostream.h>
#include <unistd.h>

#include <iostream>

#include "api/routes.h"
#include "api/telemetry/doctor_report.h"
#include "api/telemetry/traffic.h"
#include "app/weft/cli/table.h"
#include "app/weft/commands.h"
#include "base/words.h"
#include "diagnosis/doctor/checks.h"

namespace weft::app {
namespace {

constexpr size_t kSitesShown = 5;

void show_findings(std::ostream& out, const std::vector<api::ReportedFinding>& findings, bool all) {
  if (findings.empty()) out << "Nothing is wrong.\n";
  for (const api::ReportedFinding& finding : findings) {
    if (&finding != &findings.front()) out << '\n';
    fmt::print(out, "{}: {}\n", name_of(finding.severity), finding.summary);
    const auto& sites = finding.sites;
    const size_t shown = all || sites.size() <= kSitesShown + 1 ? sites.size() : kSitesShown;
    for (size_t i = 0; i < shown; ++i)
      fmt::print(out, "  {}\n      {}\n", cell(sites[i].place), cell(sites[i].evidence));
    if (shown < sites.size()) fmt::print(out, "  and {} more; --all lists them\n", sites.size() - shown);
    fmt::print(out, "  Next: {}\n", finding.next_step);
  }
}

api::DoctorReport consult_doctor(const Invocation& call) {
  if (!call.offline()) return call.ask(api::kDoctor, {});
  const auto snapshot = call.snapshot();
  return api::doctor_report(*snapshot, diagnosis::examine({*snapshot}));
}

Exit run_doctor(const Invocation& call) {
  const api::DoctorReport report = consult_doctor(call);
  call.print(report, [&](std::ostream& out, const auto&) {
    show_findings(out, report.findings, call.arguments().flag("all"));
    if (report.standby_view) out << api::kStandbyViewCaveat;
  });
  return report.healthy ? Exit::Ok : Exit::Findings;
}

std::string percent_cell(std::optional<double> share) { return share ? fmt::format("{:.0f}%", 100 * *share) : "-"; }

std::string gbps_cell(std::optional<double> bytes_per_second) {
  return bytes_per_second ? fmt::format("{:.1f}", *bytes_per_second * 8 / 1e9) : "-";
}

void show_directions(std::ostream& out, const std::string& heading, const std::vector<api::LinkActivity>& links) {
  if (links.empty()) return;
  const bool with_jobs = std::ranges::any_of(links, [](const api::LinkActivity& link) { return !link.jobs.empty(); });
  std::vector<std::string> headings{heading, "TO", "Gb/s", "USED", "WAIT"};
  if (with_jobs) headings.emplace_back("JOBS");
  Table table(headings);
  for (const api::LinkActivity& link : links) {
    std::vector<std::string> row{cell(link.from), cell(link.to), gbps_cell(link.transmit_bytes_per_second),
                                 percent_cell(link.utilisation), percent_cell(link.wait)};
    if (with_jobs) row.push_back(cell(diagnosis::listed(link.jobs)));
    table.add(std::move(row));
  }
  table.print(out << '\n');
}

void show_top(std::ostream& out, const api::Top& top) {
  fmt::print(out, "{} read; {}.\n", counted(top.ports, "port"),
             top.root_count > 0    ? "congestion starts in " + counted(top.root_count, "place")
             : top.busiest.empty() ? "no traffic"
                                   : "no congestion");
  for (const api::CongestionStart& root : top.roots) {
    fmt::print(out, "\n{}: {}\n  {} is {} used and waits {} of the time; it holds up {}.\n", root.cause, root.summary,
               cell(root.from), percent_cell(root.utilisation), percent_cell(root.wait),
               counted(root.victims.size(), "other port"));
    if (!root.jobs.empty())
      fmt::print(out, "  Jobs on it: {}.\n", printable(diagnosis::listed(root.jobs, kSitesShown)));
    if (!root.waiting_jobs.empty())
      fmt::print(out, "  Jobs held up: {}.\n", printable(diagnosis::listed(root.waiting_jobs, kSitesShown)));
    fmt::print(out, "  Next: {}\n", root.next_step);
  }
  show_directions(out, "BUSIEST", top.busiest);
  show_directions(out, "WAITING", top.waiting);
}

// The daemon answers each request after a poll, which is what paces the display.
Exit run_top(const Invocation& call) {
  const bool live =
      !call.arguments().flag("once") && !call.json() && &call.out() == &std::cout && isatty(STDOUT_FILENO) != 0;
  Arguments asked = call.arguments();
  asked.erase("once");
  for (;;) {
    const api::Top top = call.ask(api::kTop, asked);
    if (live) call.out() << "\x1b[H\x1b[2J";
    call.print(top, show_top);
    call.out().flush();
    if (!live) return Exit::Ok;
    if (!asked.has("following")) asked.add("following", "true");
  }
}

void show_counters(std::ostream& out, const api::NodeCounters& node) {
  Table table({"PORT", "PEER", "STATE", "RATE", "OUT Gb/s", "IN Gb/s", "WAIT", "ERRORS"});
  for (const api::PortCounters& port : node.ports) {
    std::vector<std::string> errors;
    for (const exporter::CounterInfo& each : exporter::all_counters()) {
      const auto count = port.counters.find(std::string(each.name));
      if (!is_error(each.counter) || count == port.counters.end() || count->second == 0) continue;
      errors.push_back(fmt::format("{}={}", each.name, count->second));
    }
    const std::string name = port.node == node.node ? cell(port.port) : fmt::format("{}:{}", port.node, port.port);
    table.add({name, cell(port.peer), port.state, cell(port.rate), gbps_cell(port.transmit_bytes_per_second),
               gbps_cell(port.receive_bytes_per_second), percent_cell(port.wait),
               cell(fmt::to_string(fmt::join(errors, " ")))});
  }
  table.print(out);
}

}  // namespace

void add_telemetry_commands(Commands& commands) {
  commands.push_back({"doctor",
                      "Rank what is wrong, with the place, the evidence and the next step",
                      Source::DaemonOrFile,
                      {{"--all", "", "List every place, not only the worst few of each kind"}},
                      run_doctor});
  commands.push_back({"top",
                      "Show the busiest links and where congestion starts, live",
                      Source::Daemon,
                      {{"-n,--limit", "N", "How many to show in each list (8)"},
                       {"--once", "", "Print once, as when the output is not a terminal"}},
                      run_top});
  commands.push_back({"counters",
                      "Show a node's ports with their traffic and errors",
                      Source::Daemon,
                      {{"node", "NODE", "A name, GUID or LID, a server, or a host list", true}},
                      ask_and_print(api::kCounters, show_counters)});
}

}  // namespace weft::app
