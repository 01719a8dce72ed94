#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "app/cli/command.h"

namespace weft::app {

/// The name of a parameter's value in Arguments: "dry_run" for "-n,--dry-run".
std::string argument_name(const Parameter& parameter);
bool is_option(const Parameter& parameter);

/// Reads `words` as the parameters of `program` ("weft drain"). Returns nothing once it has printed help instead.
/// Throws Error for bad usage.
std::optional<Arguments> parse_options(const std::string& program, const std::string& summary,
                                       const std::vector<Parameter>& parameters, std::vector<std::string> words,
                                       std::ostream& out);

/// Those that `command` takes besides its own.
std::vector<Parameter> global_parameters(const Command& command);

std::string_view version();

}  // namespace weft::app
