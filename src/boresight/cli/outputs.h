// Checking a command's outputs before it does any work.
#pragma once

#include "boresight/cli/command.h"
#include "boresight/core/input_guard.h"

namespace boresight::detail {

/// What a call reads: the files or folders that the parameters `datasets` name, any picture,
/// and the files that parameters other than `output` name, such as --names.
[[nodiscard]] InputGuard inputs_of(const Invocation& call, const std::string& output,
                                   std::initializer_list<const char*> datasets);

/// The file that the parameter `output` names. Throws unless it can be written, is no input, and
/// has a suffix that Invocation::output takes.
std::filesystem::path checked_output(const Invocation& call, const std::string& output,
                                     const std::vector<std::string>& suffixes,
                                     std::initializer_list<const char*> datasets);

/// Throws if two parameters name one file to write.
void require_different_outputs(const Invocation& call, const std::string& one,
                               const std::string& other);

}  // namespace boresight::detail
