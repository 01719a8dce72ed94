#include "routing/evening/changes.h"

namespace weft::routing::evening {
namespace {

/// What it takes to look further, and then to prefer what is found.
constexpr double kMuchMoreLoad = 1.25, kClearlyMoreLoad = 1.10;

bool differ(const Tables& a, const Tables& b, NodeIndex at, size_t lid) {
  return a.port(at, static_cast<Lid>(lid)) != b.port(at, static_cast<Lid>(lid));
}

/// Earlier detours may have used up the turns. Before a drain there is time to take them back to their stone.
std::optional<Evened> from_last_stone(const Change& change) {
  if (change.state.stone == nullptr) return std::nullopt;
  const Tables stone = change.state.stone->aligned_to(*change.context.problem.fabric);
  const Tables baseline = change.state.baseline->overlay(*change.context.topology, stone);
  const auto is_detour = [&](NodeIndex at, size_t lid) {
    return differ(stone, baseline, at, lid) || differ(stone, change.present, at, lid);
  };
  return even_out(change.context, stone, is_detour, &change.before, kStepsInHaste);
}

int64_t open_exits(const repair::Topology& topology) {
  int64_t count = 0;
  for (proof::PortIndex exit = 0; exit < topology.avoided.size(); ++exit) count += topology.open(exit) ? 1 : 0;
  return count;
}

}  // namespace

std::optional<Evened> make_detours(const Change& change) {
  const proof::WiringDelta& delta = change.before.delta;
  const bool only_drains = delta.recabled.empty() && !delta.renumbered;
  const size_t avoided_before = change.state.verified.topology->avoided_exits.size();
  if (delta.recabled.empty() && change.context.topology->avoided_exits.size() <= avoided_before) return std::nullopt;
  std::optional<Evened> first = even_out(change.context, change.present, {}, &change.before, kStepsInHaste);
  if (delta.renumbered || (first && first->verified.peak() <= kMuchMoreLoad * change.state.verified.peak()))
    return first;
  // The routes over a lost cable are broken already, so their detours need no stone until it returns.
  std::optional<Evened> second =
      only_drains ? from_last_stone(change) : even_out(change.context, change.present, {}, nullptr, kStepsInHaste);
  if (second && (!first || first->verified.peak() > kClearlyMoreLoad * second->verified.peak())) return second;
  return first;
}

std::optional<Evened> remake_detours(const Change& change, const repair::VerifiedTables& restored) {
  const repair::Topology& topology = *change.context.topology;
  if (restored.peak() <= kMuchMoreLoad * change.context.usual_peak ||
      open_exits(topology) <= open_exits(*change.state.verified.topology))
    return std::nullopt;
  const Tables baseline = change.state.baseline->overlay(topology, restored.proof->tables);
  std::optional<Evened> anew = even_out(change.context, baseline, {}, nullptr, kStepsInHaste);
  if (anew && restored.peak() <= kClearlyMoreLoad * anew->verified.peak()) anew.reset();
  return anew;
}

std::optional<Evened> approach(const Change& change, const Tables& wanted) {
  const auto differs = [&](NodeIndex at, size_t lid) { return differ(change.present, wanted, at, lid); };
  return even_out(change.context, change.present, differs, &change.before, kStepsInHaste);
}

}  // namespace weft::routing::evening
