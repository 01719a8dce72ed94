#pragma once

#include <string>
#include <vector>

#include "api/core/common.h"
#include "diagnosis/doctor/finding.h"
#include "sm/model/snapshot.h"

namespace weft::api {

struct FindingSite {
  std::string place;
  std::string evidence;
  std::vector<PortName> ports;
  std::vector<std::string> servers;
};
BOOST_DESCRIBE_STRUCT(FindingSite, (), (place, evidence, ports, servers))

struct ReportedFinding {
  diagnosis::Gravity severity{};
  NameOf<diagnosis::FindingKind> kind;
  std::string summary;
  std::string next_step;
  std::vector<FindingSite> sites;
};
BOOST_DESCRIBE_STRUCT(ReportedFinding, (), (severity, kind, summary, next_step, sites))

struct DoctorReport {
  bool healthy = true;
  std::vector<ReportedFinding> findings;  ///< The worst first.
  bool standby_view = false;              ///< They come from a standby's view, which may be minutes old.
};
BOOST_DESCRIBE_STRUCT(DoctorReport, (), (healthy, findings, standby_view))

DoctorReport doctor_report(const sm::Snapshot& snapshot, const diagnosis::Findings& findings);

}  // namespace weft::api
