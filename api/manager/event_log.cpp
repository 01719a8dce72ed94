#include "api/manager/event_log.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/quantities.h"
#include "base/times.h"
#include "base/words.h"

namespace weft::api {
namespace {

/// Each event is sent to every follower from the event loop.
constexpr size_t kMostFollowers = 32;
/// A follower's past events are written from the event loop, so that no new one falls in between.
constexpr size_t kLongestReplay = 1000;

static_assert(raw(Severity::Warning) == raw(sm::Severity::Warning) && raw(Severity::Error) == raw(sm::Severity::Error));

sm::EventFilter event_filter(const Arguments& arguments, WallTime now) {
  sm::EventFilter filter{.kind = arguments.text("kind"), .text = arguments.text("match")};
  filter.after_id = arguments.integer("after", 0, 0, std::numeric_limits<int64_t>::max());
  filter.limit = arguments.integer("limit", 100, 0, sm::EventStore::kMostByDefault);
  if (arguments.has("since")) filter.since = parse_time("since", arguments.text("since"), now);
  if (arguments.has("until")) {
    if (arguments.flag("follow")) throw Error("'until' cannot go with 'follow'.");
    // An event is shown with its time cut to the millisecond.
    filter.until = parse_time("until", arguments.text("until"), now) + std::chrono::milliseconds(1) - Duration(1);
  }
  const auto severity = enum_named<Severity>(arguments.text("severity", "info"));
  if (!severity) throw Error("'severity' must be info, warning or error.");
  filter.least_severity = static_cast<sm::Severity>(*severity);
  return filter;
}

/// A slip in the name must not look like a clean record. Another release may have stored kinds that this one lacks.
void refuse_unknown_kind(const sm::EventStore& store, const std::string& kind) {
  if (kind.empty() || !std::holds_alternative<sm::UnknownKind>(sm::event_kind_named(kind))) return;
  if (!store.find({.kind = kind, .limit = 1}).empty()) return;
  std::vector<std::string> known = names_of<sm::EventKind>();
  std::ranges::copy(names_of<sm::AlarmKind>(), std::back_inserter(known));
  throw Error(
      fmt::format("There is no kind of event '{}'.{}", printable(kind.substr(0, 80)), did_you_mean(kind, known)));
}

}  // namespace

EventLog::EventLog(EventLoop& loop, const std::filesystem::path& file, sm::EventOrigin own)
    : loop_(loop), store_(file, sm::EventStore::kDefaultCapacity, std::move(own)) {
  store_.watch([this](const sm::StoredEvent& stored) {
    std::erase_if(followers_, [&](const Follower& follower) {
      return follower.filter.admits(stored) && !follower.call.stream(public_event(stored));
    });
  });
  if (!store_.notice().empty())
    record({.severity = sm::Severity::Error, .kind = sm::EventKind::StoreDamaged, .what = store_.notice()});
}

void EventLog::record(sm::Event event) {
  if (event.time == WallTime()) event.time = loop_.wall_time();
  constexpr std::array kLevels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  // The log gets the whole text, which the store may cut.
  spdlog::log(kLevels.at(raw(event.severity)), "{}",
              event_in_words(public_event({.event = event, .origin = store_.own_origin()})));
  store_.add(std::move(event));
}

Event EventLog::public_event(const sm::StoredEvent& stored) const {
  const auto& [id, event, origin, stamp] = stored;
  return {.id = id,
          .time = format_time(event.time),
          .severity = static_cast<Severity>(event.severity),
          .kind = {sm::name_of(event.kind)},
          .where = event.where,
          .what = event.what,
          .action = event.action,
          .took_seconds = std::chrono::duration<double>(event.took).count(),
          .by = unless_empty(event.by),
          .manager = origin.host,
          .manager_guid = origin.port == Guid{} ? std::nullopt : std::optional(origin.port),
          .from_peer = origin.port != Guid{} && origin.port != store_.own_origin().port};
}

void EventLog::answer(const Call<EventList>& call, Server& server) {
  const sm::EventFilter filter = event_filter(call.arguments(), loop_.wall_time());
  if (call.arguments().flag("follow")) return add_follower(call, filter);
  server.offload(call, [this, filter] {
    refuse_unknown_kind(store_, filter.kind);
    EventList reply;
    for (const sm::StoredEvent& stored : store_.find(filter)) reply.events.push_back(public_event(stored));
    return reply;
  });
}

void EventLog::add_follower(const AnyCall& call, sm::EventFilter filter) {
  std::erase_if(followers_, [](const Follower& follower) { return !follower.call.connected(); });
  const auto alike =
      std::ranges::count(followers_, call.trusted(), [](const Follower& other) { return other.call.trusted(); });
  if (static_cast<size_t>(alike) >= kMostFollowers)
    throw Unavailable("Too many clients follow the events. End one of them.");
  refuse_unknown_kind(store_, filter.kind);
  filter.limit = std::min(filter.limit, kLongestReplay);
  call.open_stream();
  for (const sm::StoredEvent& stored : store_.find(filter)) call.stream(public_event(stored));
  followers_.push_back({call, filter});
}

}  // namespace weft::api
