#include "diagnosis/history/inquiry.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/quantities.h"
#include "diagnosis/doctor/finding.h"
#include "diagnosis/history/coverage.h"
#include "diagnosis/history/kinds.h"
#include "fabric/host_list.h"

namespace weft::diagnosis::history {
namespace {

constexpr Duration kUsualWindow = std::chrono::hours(24);
/// A standby's copy is as old as the master's last heartbeat.
constexpr Duration kCopyMayLag = std::chrono::seconds(10);
/// A poll tells of the time before it, and so may one of a later chapter.
constexpr Duration kPollReachesBack = std::chrono::hours(1);

/// One run of a job.
struct JobRun {
  JobBegan start;
  std::optional<WallTime> ended;
  std::set<uint64_t> chapters;
};

/// A job that a later watch does not name has ended while nobody looked. Watches may overlap, as those of two masters
/// do, so one is later only if it outlasts all that do name it.
std::optional<WallTime> unseen_end(const JobRun& run, const Holdings& holdings) {
  WallTime last_seen = run.start.at;
  for (const Chapter& chapter : holdings.chapters) {
    if (run.chapters.contains(chapter.id)) last_seen = std::max(last_seen, chapter.until);
  }
  for (const Chapter& chapter : holdings.chapters) {
    if (chapter.until > last_seen) return std::max(chapter.began, last_seen);
  }
  return std::nullopt;
}

std::vector<JobRun> runs_of(const Archive& archive, const Holdings& holdings, const std::string& job) {
  std::map<WallTime, JobRun> runs;
  JobRun* run = nullptr;
  for (const Page& page : archive.pages_naming(job)) {
    for (const Entry& entry : unpack_entries(page.bytes).value_or(std::vector<Entry>())) {
      if (const auto* began = std::get_if<JobBegan>(&entry); began != nullptr && began->job == job) {
        run = &runs.try_emplace(began->ordered, JobRun{*began}).first->second;
        if (run->start.awaits_routes) run->start = *began;
        run->chapters.insert(page.chapter);
      } else if (const auto* ended = std::get_if<JobEnded>(&entry); ended != nullptr && ended->job == job && run) {
        run->ended = run->ended.value_or(ended->at);
      }
    }
  }
  std::vector<JobRun> list;
  for (auto& [ordered, each] : runs) {
    if (!each.ended) each.ended = unseen_end(each, holdings);
    list.push_back(std::move(each));
  }
  return list;
}

/// The latest that ran at the time in question.
JobRun find_run(const Archive& archive, const Holdings& holdings, const Question& question) {
  const std::vector<JobRun> runs = runs_of(archive, holdings, question.job);
  if (runs.empty()) {
    const std::string reach = holdings.chapters.empty()
                                  ? "which is empty"
                                  : "which begins at " + format_time(holdings.chapters.front().began);
    throw NotRecorded(fmt::format("No job '{}' is in the record, {}. Name its hosts and its times instead.",
                                  printable(question.job.substr(0, 100)), reach));
  }
  const auto found = std::find_if(runs.rbegin(), runs.rend(), [&](const JobRun& run) {
    return run.start.at < question.until.value_or(WallTime::max());
  });
  return found != runs.rend() ? *found : runs.front();
}

Span window_of(const Question& question, const JobRun* run, const Holdings& holdings) {
  WallTime present = question.now;
  if (question.record_goes_on && !holdings.chapters.empty()) {
    const WallTime known = std::ranges::max(holdings.chapters, {}, &Chapter::until).until;
    const WallTime start = question.since.value_or(run != nullptr ? run->start.at : WallTime());
    if (present - known < kCopyMayLag && known > start) present = std::min(present, known);
  }
  const WallTime until = question.until.value_or(run != nullptr ? run->ended.value_or(present) : present);
  const Span window{question.since.value_or(run != nullptr ? run->start.at : std::min(until, present) - kUsualWindow),
                    until >= question.now ? present : until};
  if (window.from > window.to) {
    throw Error(fmt::format("The time would begin at {}, which is after its end at {}.", format_time(window.from),
                            format_time(window.to)));
  }
  return window;
}

/// Joins the pieces of an episode that several chapters hold, and keeps the newest of those that touch.
class Joiner {
 public:
  Joiner(Answer& answer, const Question& question, Span window)
      : answer_(answer), question_(question), window_(window) {}

  void add(Replayed& chapter) {
    std::multimap<Place, Piece> earlier = std::exchange(last_, {});
    const std::optional<WallTime> gap = gap_before(chapter);
    for (Piece& piece : chapter.pieces) {
      const Place place{piece.kind, piece.place.empty() ? PortKey{} : piece.place[0].key};
      const auto [first, end] = earlier.equal_range(place);
      const auto same = std::find_if(first, end, [&](const auto& entry) { return goes_on(entry.second, piece); });
      if (same != end) {
        join(same->second, piece);
        earlier.erase(same);
      } else if (piece.onset == Onset::Found) {
        note_found(piece, gap);
      }
      last_.emplace(place, std::move(piece));
    }
    for (auto& [place, piece] : earlier) {
      if (!piece.ended) piece.ended = std::max({piece.began, chapter.watched.from, last_watch_.value_or(Span{}).to});
      tell(piece);
    }
    last_watch_ = chapter.watched;
    for (const Missed& missed : chapter.missed) {
      if (missed.kind == name_of(BlindKind::Frozen)) frozen_.push_back({missed.from, missed.to});
    }
    keep_newest();
  }

  void finish() {
    for (auto& [place, piece] : last_) tell(piece);
    keep_newest();
  }

 private:
  using Place = std::pair<std::string, PortKey>;

  /// Since when nobody had looked as the chapter began, if that time matters. A master that stood still while another
  /// took over has a chapter that reaches past the takeover.
  std::optional<WallTime> gap_before(const Replayed& chapter) const {
    if (!last_watch_) return std::nullopt;
    const WallTime began = chapter.watched.from;
    WallTime seen_until = last_watch_->to;
    for (const Span frozen : frozen_) {
      if (frozen.from < began && (began <= frozen.to || frozen.to >= last_watch_->to))
        seen_until = std::min(seen_until, frozen.from);
    }
    return seen_until < began && window_.overlaps({seen_until, began}) ? std::optional(seen_until) : std::nullopt;
  }

  /// Two managers may also have seen the same at once, as an observer and a master do.
  bool goes_on(const Piece& before, const Piece& next) const {
    if (!before.ended) return next.onset != Onset::Seen || next.began < last_watch_->to;
    return next.ended && !next.polled && next.began < *before.ended && before.began < *next.ended;
  }

  static void join(const Piece& before, Piece& next) {
    next.began = std::min(before.began, next.began);
    next.words = before.words;
    next.touches |= before.touches;
    next.jobs.insert(before.jobs.begin(), before.jobs.end());
    if (before.measured) next.measured = {before.measured->from, next.measured.value_or(*before.measured).to};
    for (const auto& [counter, count] : before.rises) next.rises[counter] += count;
    next.waiting_ports = std::max(before.waiting_ports, next.waiting_ports);
    next.wait_percent = std::max(before.wait_percent, next.wait_percent);
  }

  void note_found(Piece& piece, std::optional<WallTime> gap) {
    const bool repaired =
        piece.kind == name_of(EpisodeKind::LinkDown) || piece.kind == name_of(EpisodeKind::SwitchDown);
    if (repaired && gap && !piece.touches) {
      answer_.blind_spots.push_back({name_of(BlindKind::RoutesUnknown), *gap, piece.began, piece.place,
                                     "it went down while Weft was not looking, so whose routes used it is not known"});
    }
    piece.words += " (already when Weft began to look)";
  }

  void tell(Piece& piece) {
    if (!piece.touches) return;
    if (piece.measured) {
      piece.began = piece.measured->from;
      piece.ended = piece.measured->to;
    }
    std::vector<std::string> rises;
    rises.reserve(piece.rises.size());
    for (const auto& [counter, count] : piece.rises) rises.push_back(fmt::format("{} rose by {}", counter, count));
    piece.words += listed(rises, rises.size());
    if (piece.kind == name_of(EpisodeKind::Congestion)) {
      if (piece.waiting_ports > 0) piece.words += "; it held up " + counted(piece.waiting_ports, "other port");
      piece.words += fmt::format("; the worst wait was {}% of the time", piece.wait_percent);
    }
    if (piece.ended > window_.to) piece.ended.reset();
    (enum_named<BlindKind>(piece.kind) ? answer_.blind_spots : answer_.episodes).push_back(std::move(piece));
  }

  void keep_newest() {
    const auto keep = [this](std::vector<Told>& list, size_t& left_out) {
      // A reroute comes after its cause.
      std::ranges::stable_sort(
          list, {}, [](const Told& told) { return std::pair(told.began, told.kind == name_of(EpisodeKind::Reroute)); });
      const size_t surplus = list.size() - std::min(list.size(), question_.limit);
      list.erase(list.begin(), list.begin() + static_cast<std::ptrdiff_t>(surplus));
      left_out += surplus;
    };
    keep(answer_.episodes, answer_.episodes_left_out);
    keep(answer_.blind_spots, answer_.blind_spots_left_out);
  }

  Answer& answer_;
  const Question& question_;
  const Span window_;
  std::multimap<Place, Piece> last_;  // Those of the last chapter.
  std::optional<Span> last_watch_;
  std::vector<Span> frozen_;
};

}  // namespace

Answer inquire(const Archive& archive, const Question& question) {
  const Holdings holdings = archive.holdings();
  std::optional<JobRun> run;
  std::optional<Selection> selection;
  if (!question.job.empty()) {
    selection.emplace(run.emplace(find_run(archive, holdings, question)).start.adapters);
  } else if (!question.hosts.empty()) {
    selection.emplace(question.hosts);
  }
  const Span window = window_of(question, run ? &*run : nullptr, holdings);
  Answer answer{window.from, window.to};
  Joiner joiner(answer, question, window);
  Coverage coverage;
  bool read_any = false;
  for (auto chapter = holdings.chapters.begin(); chapter != holdings.chapters.end(); ++chapter) {
    // If the window begins in a gap, the chapter before that says what was down already.
    const bool before_the_gap = chapter + 1 == holdings.chapters.end() || chapter[1].began > window.from;
    if ((chapter->until < window.from && !before_the_gap) || chapter->began > window.to + kPollReachesBack) continue;
    Replayed replayed = replay(archive, *chapter, selection ? &*selection : nullptr, window);
    coverage.add(replayed);
    joiner.add(replayed);
    read_any = true;
  }
  // Only a question about some hosts is worth a poll of its own.
  std::ranges::move(coverage.blind_spots(window, holdings, archive.bounds(), selection ? 0 : 3),
                    std::back_inserter(answer.blind_spots));
  answer.awaits_poll = selection && coverage.awaits_poll(window);
  const auto blind_after = [&](WallTime time, BlindKind kind, const char* words) {
    if (time < window.to)
      answer.blind_spots.push_back({name_of(kind), std::max(time, window.from), window.to, {}, words});
    return time < window.to;
  };
  answer.awaits_sweep = blind_after(question.swept_until.value_or(window.to), BlindKind::NotSwept,
                                    "no sweep has ended since, so a failure whose trap was lost would not be known");
  if (!archive.failure().empty())
    blind_after(archive.stored_until(), BlindKind::NotStored,
                "history.db cannot be written, so this time is in memory only");
  joiner.finish();
  if (!selection || !read_any) return answer;
  answer.servers = selection->servers();
  answer.unknown = selection->unmatched();
  if (answer.servers.empty() && !run) {
    throw NotRecorded(fmt::format("No server had the name '{}' at that time. `weft nodes` lists today's.",
                                  printable(question.hosts.substr(0, 200))));
  }
  return answer;
}

}  // namespace weft::diagnosis::history
