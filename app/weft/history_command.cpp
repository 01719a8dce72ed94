#include <fmt/ostream.h>

#include <ostream>

#include "api/history/report.h"
#include "api/routes.h"
#include "app/weft/cli/times.h"
#include "app/weft/commands.h"
#include "base/quantities.h"
#include "base/times.h"
#include "diagnosis/doctor/finding.h"

namespace weft::app {
namespace {

constexpr size_t kJobsShownInHistory = 8;

void show_span(std::ostream& out, const api::HistorySpan& span, const std::string& kind) {
  std::string lasted = "ongoing";
  if (span.ended) {
    const Duration length = parse_time("ended", *span.ended, {}) - parse_time("began", span.began, {});
    lasted = length == Duration{} ? "" : format_duration(length);
  }
  fmt::print(out, "{}  {:<11}  {:<15}  {}{}{}\n", span.began, lasted, printable(kind), span.where,
             span.where.empty() ? "" : ": ", span.summary);
}

void show_history(std::ostream& out, const api::HistoryReport& report) {
  fmt::print(out, "{}\nFrom {} until {}{}.\n", report.summary, report.since, report.until,
             report.hosts ? ", for " + *report.hosts : "");
  if (!report.episodes.empty()) out << '\n';
  for (const api::Episode& episode : report.episodes) {
    api::HistorySpan span = episode;
    if (!episode.jobs.empty() && !(report.job && episode.jobs == std::vector{*report.job})) {
      span.summary += fmt::format(" [{} {}]", episode.jobs.size() == 1 ? "job" : "jobs",
                                  printable(diagnosis::listed(episode.jobs, kJobsShownInHistory)));
    }
    show_span(out, span, episode.kind.name);
  }
  if (!report.blind_spots.empty()) out << "\nWhat Weft could not see:\n";
  for (const api::BlindSpot& spot : report.blind_spots) show_span(out, spot, spot.kind.name);
  if (report.left_out > 0) fmt::print(out, "\n{} older are left out; --limit shows more.\n", report.left_out);
}

Exit run_history(const Invocation& call) {
  const api::HistoryReport report = call.ask(api::kHistory, with_zoned_times(call.arguments()));
  call.print(report, show_history);
  return report.verdict == api::HistoryVerdict::Nothing ? Exit::Ok : Exit::Findings;
}

}  // namespace

void add_history_command(Commands& commands) {
  commands.push_back(
      {"history",
       "Say whether it was the fabric: what happened on the routes of a job or of some hosts",
       Source::Daemon,
       {{"hosts", "HOSTS", "Servers, such as gpu[001-016]; without them or a job, the whole fabric", false, true},
        {"--job", "ID", "A job that is running or has ended"},
        {"--since", "TIME", "An age such as 8h, or a time such as 02:30; by default the job's start, or a day"},
        {"--until", "TIME", "An age or a time; by default the job's end, or now"},
        {"-n,--limit", "N", "The newest N episodes; 1000 by default"}},
       run_history});
}

}  // namespace weft::app
