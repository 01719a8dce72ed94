#include "diagnosis/cables/docket.h"

#include <fmt/format.h>

#include "routing/connectivity.h"
#include "sm/intent/encoding.h"
#include "sm/model/reporter.h"
#include "sm/plan/places.h"

namespace weft::diagnosis {

using sm::QuarantineStage;

PortRef Docket::Case::find(const Fabric& fabric) const {
  // Closed cases pile up over the years, and are not worth a search for a replaced switch.
  return stage == QuarantineStage::Trusted ? fabric.find(place.port) : place.find(fabric);
}

Docket::Docket(EventLoop& loop, sm::Manager& manager, std::function<void(const Case&)> changed)
    : loop_(loop), manager_(manager) {
  for (const auto& [subject, order] : manager_.order_book().orders()) read(subject);
  changed_ = std::move(changed);
  manager_.order_book().watch([this, alive = std::weak_ptr(alive_)](const std::string& subject) {
    if (!alive.expired()) read(subject);
  });
}

void Docket::read(const std::string& subject) {
  if (!subject.starts_with(sm::kQuarantineSubject)) return;
  const sm::Order& order = *manager_.order_book().find(subject);
  const auto quarantine = sm::decode_quarantine(order.content);
  if (!quarantine) return;
  const Case& known =
      cases_.insert_or_assign(subject, Case{*quarantine, order.time, order.by, Probation(loop_.now())}).first->second;
  if (changed_) changed_(known);
}

std::string Docket::new_subject(const Fabric& fabric, PortRef port) const {
  std::string subject =
      std::string(sm::kQuarantineSubject) + to_string(fabric.key(std::min(port, fabric.port(port).peer)));
  while (cases_.contains(subject) && cases_.at(subject).stage != QuarantineStage::Trusted) subject += '+';
  return subject;
}

void Docket::write(const std::string& subject, const sm::Quarantine& quarantine, const std::string& by) {
  manager_.order_book().give(subject,
                             {.standing = quarantine.out(),
                              .words = fmt::format("{} {}", quarantine.place.words(), name_of(quarantine.stage)),
                              .by = by,
                              .content = sm::encode_quarantine(quarantine)});
}

void Docket::order(QuarantineOrder order, PortKey key, const std::string& by, sm::CommandDone done) {
  if (order == QuarantineOrder::Pin) {
    done = [&manager = manager_, key, done = std::move(done)](sm::CommandResult result) {
      const auto snapshot = result.ok ? manager.snapshot() : nullptr;
      const PortRef port = snapshot && snapshot->routes ? snapshot->fabric->find(key) : PortRef{};
      if (port && sm::carries_host_traffic(*snapshot->fabric, snapshot->tables, port)) {
        result.ok = false;
        result.message = "the link is pinned, but still carries traffic that has no other way";
        if (const auto silent = sm::silent_switches(*snapshot->fabric); !silent.empty())
          result.message += ", or none but past switches that do not answer: " + sm::list_some(silent);
      }
      done(std::move(result));
    };
  }
  if (!manager_.can_command(done)) return;
  const auto snapshot = manager_.snapshot();
  try {
    const std::string words = order == QuarantineOrder::Release
                                  ? release(*snapshot->fabric, key, by)
                                  : pin(*snapshot, key, order == QuarantineOrder::PinInService, by);
    manager_.await_drain("", words, done, by);
  } catch (const Error& refusal) {
    loop_.post([done, why = std::string(refusal.what())] { done({false, why}); });
  }
}

std::vector<std::string> Docket::subjects_at(const Fabric& fabric, PortKey key) const {
  std::vector<std::string> subjects;
  const PortRef named = fabric.find(key);
  for (const auto& [subject, known] : cases_) {
    const PortRef port = known.find(fabric);
    const PortRef peer = port ? fabric.port(port).peer : PortRef{};
    const bool here =
        (port && port == named) || (peer ? peer == named : known.place.port == key || known.place.far == key);
    if (here) subjects.push_back(subject);
  }
  return subjects;
}

std::string Docket::pin(const sm::Snapshot& snapshot, PortKey key, bool in_service, const std::string& by) {
  const Fabric& fabric = *snapshot.fabric;
  const PortRef port = fabric.find(key);
  if (!port || !fabric.port(port).peer)
    throw Error((port ? fabric.name(port) : to_string(key)) + " has no link; see `weft links`");
  if (!fabric.is_switch(port.node) || !fabric.is_switch(fabric.port(port).peer.node)) {
    throw Error("only a link between switches can be in quarantine. `weft port disable` switches a host's link off");
  }
  if (!in_service) {
    routing::Removal removal{snapshot.problem.avoided_links};
    const size_t already = routing::cut_off_by(fabric, removal).hosts.size();
    removal.links.push_back(port);
    if (routing::cut_off_by(fabric, removal).hosts.size() > already) {
      throw Error(fabric.name(port) + " is the last way to some hosts. Release or undrain another way to them first");
    }
  }
  const QuarantineStage stage = in_service ? QuarantineStage::Exempt : QuarantineStage::Pinned;
  const std::vector<std::string> subjects = subjects_at(fabric, key);
  if (subjects.empty()) write(new_subject(fabric, port), {sm::Place::of(fabric, port), stage}, by);
  for (const std::string& subject : subjects) {
    sm::Quarantine next = cases_.at(subject);
    if (next.stage == QuarantineStage::Trusted) next = {sm::Place::of(fabric, port), stage, next.strikes};
    next.stage = stage;
    write(subject, next, by);
  }
  return fmt::format("pinned {} in {}", sm::Place::of(fabric, port).words(), in_service ? "service" : "quarantine");
}

std::string Docket::release(const Fabric& fabric, PortKey key, const std::string& by) {
  std::string words;
  for (const std::string& subject : subjects_at(fabric, key)) {
    sm::Quarantine next = cases_.at(subject);
    if (next.stage == QuarantineStage::Trusted) continue;
    const bool to_trial = next.out() && next.strikes > 0 && cases_.at(subject).find(fabric);
    next.stage = to_trial ? QuarantineStage::OnTrial : QuarantineStage::Trusted;
    words = fmt::format("released {}{}", next.place.words(), to_trial ? ", on trial" : "");
    write(subject, next, by);
  }
  if (!words.empty()) return words;
  const PortRef port = fabric.find(key);
  throw Error((port ? fabric.name(port) : to_string(key)) +
              " is not in quarantine; `weft quarantine list` says what is");
}

}  // namespace weft::diagnosis
