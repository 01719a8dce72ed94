#include "api/telemetry/doctor_report.h"

#include "sm/model/inventory.h"

namespace weft::api {

DoctorReport doctor_report(const sm::Snapshot& snapshot, const diagnosis::Findings& findings) {
  const auto name = [&](PortKey port) {
    return port_name(
        snapshot.inventory && !snapshot.fabric->find(port) ? *snapshot.inventory->expected : *snapshot.fabric, port);
  };
  DoctorReport report{.healthy = diagnosis::healthy(findings),
                      .standby_view = snapshot.self.state == sm::ManagerState::Standby};
  for (const diagnosis::Finding& finding : findings) {
    ReportedFinding reported{finding.gravity, {name_of(finding.kind)}, finding.summary, finding.next_step};
    for (const diagnosis::FaultSite& site : finding.sites) {
      reported.sites.push_back({site.place, site.evidence, {}, site.servers});
      for (const PortKey port : site.ports) reported.sites.back().ports.push_back(name(port));
    }
    report.findings.push_back(std::move(reported));
  }
  return report;
}

}  // namespace weft::api
