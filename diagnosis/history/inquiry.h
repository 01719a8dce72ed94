#pragma once

// Answers "was it the fabric?" from the archive.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "diagnosis/history/archive.h"

namespace weft::diagnosis::history {

struct Question {
  std::string hosts, job;  ///< With neither, it is about the whole fabric.
  std::optional<WallTime> since, until;
  WallTime now;
  size_t limit = 1000;                  ///< Of each list.
  std::optional<WallTime> swept_until;  ///< A later failure whose trap was lost has not been found yet.
  bool record_goes_on = true;           ///< A master is at work, so a record that ends a moment ago is merely behind.
};

/// An episode or a blind spot.
struct Told {
  std::string kind;
  WallTime began;
  std::optional<WallTime> ended;
  std::vector<NamedPort> place;
  std::string words;
  std::set<std::string> jobs;
};

struct Answer {
  WallTime since, until;
  std::set<std::string> servers;     ///< Those that were asked about, by name or GUID.
  std::vector<std::string> unknown;  ///< Names that no server had then.
  std::vector<Told> episodes, blind_spots;
  size_t episodes_left_out = 0, blind_spots_left_out = 0;
  bool awaits_poll = false;  ///< The next poll of the counters would cover more of the time.
  bool awaits_sweep = false;
};

/// The job or the hosts are not in the record.
class NotRecorded : public Error {
 public:
  using Error::Error;
};

/// It reads only the chapters of that time, one by one. Throws Error.
Answer inquire(const Archive& archive, const Question& question);

}  // namespace weft::diagnosis::history
