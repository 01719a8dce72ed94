#include "app/sim/simulation.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <variant>

#include "app/api/api.h"
#include "app/query/names.h"
#include "app/sim/fault_control.h"

namespace weft::app {
namespace {

/// One port, or a node with all its cables.
std::variant<Guid, PortKey> resolve_cables(const Fabric& fabric, const std::string& text) {
  try {
    return fabric.node(resolve_node(fabric, text)).guid;
  } catch (const Error&) {
    if (text.find(':') == std::string::npos) throw;
    return fabric.key(resolve_port(fabric, text));
  }
}

/// Says which links of `with` are not in `without`.
Json describe_cable_change(const Fabric& with, const Fabric& without, std::string_view done) {
  Json cables = Json::array();
  std::string last;
  for (const Link& link : with.links()) {
    if (without.port(link.a).peer == link.b) continue;
    cables.push_back({{"a", port_json(with, link.a)}, {"b", port_json(with, link.b)}});
    last = fmt::format("{} the cable between {} and {}.", done, with.name(link.a), with.name(link.b));
  }
  const std::string message = cables.empty()       ? "No link changed."
                              : cables.size() == 1 ? last
                                                   : fmt::format("{} {} cables.", done, cables.size());
  return {{"message", message}, {"cables", cables}};
}

Json unplug_cables(sim::Network& network, const Arguments& arguments) {
  const auto before = network.fabric();
  std::visit([&](auto target) { network.unplug(target); }, resolve_cables(*before, arguments.required("port")));
  return describe_cable_change(*before, *network.fabric(), "Unplugged");
}

Json plug_cables(sim::Network& network, const Arguments& arguments) {
  const auto before = network.fabric();
  const std::string& port = arguments.required("port");
  if (arguments.has("peer")) {
    network.connect(before->key(resolve_port(*before, port)),
                    before->key(resolve_port(*before, arguments.text("peer"))));
  } else {
    std::visit([&](auto target) { network.plug(target); }, resolve_cables(*before, port));
  }
  return describe_cable_change(*network.fabric(), *before, "Plugged in");
}

Json reboot_node(sim::Network& network, const Arguments& arguments) {
  const auto fabric = network.fabric();
  const NodeIndex node = resolve_node(*fabric, arguments.required("node"));
  const std::chrono::duration<double> downtime(arguments.number("seconds", 0, 0, 86400));
  network.reboot(fabric->node(node).guid, std::chrono::duration_cast<mad::Duration>(downtime));
  return {{"message", fmt::format("Rebooting {}.", fabric->name(node))}};
}

}  // namespace

Simulation::Simulation(mad::AsioLoop& loop, const Fabric& fabric, const std::filesystem::path& state_dir,
                       const sim::Options& options)
    : network_(loop, fabric, options),
      socket_(std::filesystem::absolute(state_dir / "sim.sock")),
      server_(loop, network_, socket_) {}

void Simulation::add_routes(Api& api) {
  api.post("/v1/sim/unplug", [this](const ApiCall& call) { call.reply(unplug_cables(network_, call.arguments())); });
  api.post("/v1/sim/plug", [this](const ApiCall& call) { call.reply(plug_cables(network_, call.arguments())); });
  api.post("/v1/sim/reboot", [this](const ApiCall& call) { call.reply(reboot_node(network_, call.arguments())); });
  add_fault_route(api, network_);
  traffic_.add_route(api);
  api.get("/v1/sim/host", [this](const ApiCall& call) {
    call.reply({{"socket", socket_.string()}, {"port", to_string(find_endpoint(call.arguments().text("host")))}});
  });
}

std::unique_ptr<mad::Transport> Simulation::attach(const std::string& port) {
  return network_.attach(find_endpoint(port));
}

PortKey Simulation::find_endpoint(const std::string& name) const {
  if (name.empty()) return network_.default_port();
  const auto fabric = network_.fabric();
  try {
    return fabric->key(resolve_endpoint(*fabric, name));
  } catch (const Error&) {
    // A program can run on a host whose cable is out.
    const auto target = resolve_cables(*fabric, name);
    return std::holds_alternative<Guid>(target) ? PortKey{std::get<Guid>(target), PortNumber{1}}
                                                : std::get<PortKey>(target);
  }
}

}  // namespace weft::app
