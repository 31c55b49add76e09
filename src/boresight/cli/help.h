// Arranging the help, and answering mistyped names.
#pragma once

#include "boresight/cli/command.h"

namespace boresight::detail {

/// Puts the commands in the order of the help, and gives each its subject.
void arrange_by_subject(std::vector<Command>& commands);

/// Makes the command's help describe the settings of the protocol that `arguments` name, or else of
/// the default one. Returns the footer, which lists the other protocols' flags by name alone.
[[nodiscard]] std::string describe_protocol(Command& command,
                                            const std::vector<std::string>& arguments);

/// "; did you mean NAME?" for the nearest of `names`, or nothing if none is near.
[[nodiscard]] std::string suggestion(const std::string& typed,
                                     const std::vector<std::string>& names);

}  // namespace boresight::detail
