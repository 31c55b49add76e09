// What a subcommand is. Each file commands/NAME.cpp defines `Command NAME_command()`.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <ostream>
#include <string>
#include <vector>

namespace boresight::detail {

inline constexpr int kExitDone = 0;
inline constexpr int kExitGateMissed = 1;
inline constexpr int kExitBadInput = 2;

struct Extensions;

struct Parameter {
  enum Kind { kFlag, kOptional, kRequired, kRepeated, kOneOrMore };

  std::string names;  ///< "GT" for a positional argument, "--tile" or "-o,--out" for an option.
  Kind kind;
  std::string help;
  std::string value_name = "VALUE";
  std::string group = "OPTIONS";  ///< Its heading in the help. Without one it is not shown.
};

/// One call of a command. Parameters go by their last name, such as "--out".
struct Invocation {
  std::map<std::string, std::vector<std::string>> given;
  int threads = 0;    ///< Every command takes --threads,
  bool json = false;  ///< and --json, under which `out` gets one JSON object and nothing else.
  std::ostream& out;
  std::ostream& err;
  const Extensions& extensions;

  [[nodiscard]] bool has(const std::string& name) const { return given.contains(name); }
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const;
  [[nodiscard]] std::string text(const std::string& name, const std::string& fallback = {}) const;
  /// These throw InvalidInput, naming the option, for a value of another kind or out of range.
  [[nodiscard]] double number(const std::string& name, double fallback) const;
  [[nodiscard]] int64_t integer(const std::string& name, int64_t fallback, int64_t low = 0,
                                int64_t high = INT32_MAX) const;
  /// The path of a file to write. Throws InvalidInput if its suffix promises a format other than
  /// those of `suffixes`, such as {".json"}, or {} for a folder. An unknown suffix, or none,
  /// promises nothing.
  [[nodiscard]] std::string output(const std::string& name,
                                   const std::vector<std::string>& suffixes) const;
};

struct Command {
  std::string name;
  std::string help;
  std::vector<Parameter> parameters;
  std::function<int(const Invocation&)> run;  ///< Returns the exit status, or throws an Error.
  std::string subject = "OTHER COMMANDS";
};

/// `parameters`, then `more` under a heading of their own.
[[nodiscard]] std::vector<Parameter> with_group(std::vector<Parameter> parameters,
                                                const std::string& group,
                                                std::vector<Parameter> more);

}  // namespace boresight::detail
