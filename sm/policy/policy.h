#pragma once

namespace weft::sm {

/// Partitions and traffic classes, as configured. The default is one partition of which every port is a full member.
struct Policy {};

}  // namespace weft::sm
