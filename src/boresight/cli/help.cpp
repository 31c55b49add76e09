#include "boresight/cli/help.h"

#include <algorithm>
#include <utility>

#include "boresight/cli/scoring.h"
#include "boresight/core/text.h"
#include "boresight/dataset/any_format.h"
#include "boresight/protocols/registry.h"

namespace boresight::detail {
namespace {

// Insertions, deletions, replacements and swaps of neighbours.
size_t edits_between(std::string_view a, std::string_view b) {
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      cost[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

// In lower case, without hyphens and underscores: maxDets is max-dets.
std::string bare_letters(std::string_view name) {
  std::string letters;
  for (const char c : name.substr(0, 64)) {
    if (c != '-' && c != '_') letters += c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c;
  }
  return letters;
}

const SettingSpec* declaration_of(const std::string& flag, const std::vector<SettingSpec>& specs) {
  const auto found = std::ranges::find_if(
      specs, [&](const SettingSpec& one) { return flag_of(one.name) == flag; });
  return found == specs.end() ? nullptr : &*found;
}

const ProtocolSpec& protocol_named_in(const std::vector<std::string>& arguments) {
  for (size_t i = 1; i < arguments.size(); ++i) {
    for (const ProtocolSpec& protocol : all_protocols()) {
      if (arguments[i] == "--protocol=" + protocol.name ||
          (arguments[i - 1] == "--protocol" && arguments[i] == protocol.name))
        return protocol;
    }
  }
  return choose_protocol({});
}

// A line for each set of protocols that add the same flags to those of `shown`.
std::string other_protocols(const ProtocolSpec& shown) {
  constexpr size_t kIndent = 30, kWidth = 100;
  std::vector<std::pair<std::vector<std::string>, std::string>> rows;  // Flags, and who adds them.
  for (const ProtocolSpec& protocol : all_protocols()) {
    if (&protocol == &shown) continue;
    std::vector<std::string> flags;
    for (const SettingSpec& spec : protocol.settings) {
      if (!declaration_of(flag_of(spec.name), shown.settings)) flags.push_back(flag_of(spec.name));
    }
    if (rows.empty() || rows.back().first != flags) {
      rows.emplace_back(flags, protocol.name);
    } else {
      rows.back().second += ", " + protocol.name;
    }
  }
  std::string text = "OTHER PROTOCOLS, and the flags they add (see --protocol NAME --help):";
  for (const auto& [flags, names] : rows) {
    std::string line = "  " + names;
    for (const std::string& flag : flags) {
      if (line.size() + flag.size() >= kWidth) text += '\n' + std::exchange(line, "");
      line = str("{:<{}} {}", line, kIndent - 1, flag);
    }
    text += '\n' + line;
  }
  return text;
}

}  // namespace

void arrange_by_subject(std::vector<Command>& commands) {
  const std::pair<const char*, std::vector<std::string>> subjects[] = {
      {"SCORING", {"eval", "compare", "report", "matches", "merge"}},
      {"DATASETS", {"check", "convert"}},
      {"MODELS", {"predict", "quantize", "runs"}},
  };
  auto next = commands.begin();
  for (const auto& [subject, names] : subjects) {
    for (const std::string& name : names) {
      const auto found = std::ranges::find(next, commands.end(), name, &Command::name);
      if (found == commands.end()) continue;
      found->subject = subject;
      std::iter_swap(next++, found);
    }
  }
}

std::string describe_protocol(Command& command, const std::vector<std::string>& arguments) {
  const ProtocolSpec& shown = protocol_named_in(arguments);
  bool scores = false;
  for (Parameter& parameter : command.parameters) {
    if (parameter.group != kProtocolGroup) continue;
    scores = true;
    const SettingSpec* spec = declaration_of(parameter.names, shown.settings);
    if (spec == nullptr) {
      parameter.group.clear();
      continue;
    }
    const Parameter::Kind kind = parameter.kind;
    parameter = with_flags_for({spec, 1}, {})[0];
    parameter.kind = kind;
    const bool reads = spec->name.starts_with("result_") || spec->name == "normalised" ||
                       declaration_of(parameter.names, file_settings()) != nullptr;
    parameter.group = reads ? "READING FILES" : str("PROTOCOL {}", shown.name);
  }
  return scores ? other_protocols(shown) : "";
}

std::string suggestion(const std::string& typed, const std::vector<std::string>& names) {
  const std::string letters = bare_letters(typed);
  const std::string* nearest = nullptr;
  size_t least = SIZE_MAX;
  for (const std::string& name : names) {
    const std::string other = bare_letters(name);
    const size_t edits = edits_between(letters, other);
    const bool shortened = std::min(letters.size(), other.size()) >= 3 &&
                           (other.starts_with(letters) || letters.starts_with(other));
    if (edits >= least || (!shortened && 3 * edits > std::max(letters.size(), other.size())))
      continue;
    least = edits;
    nearest = &name;
  }
  return nearest == nullptr ? "" : str("; did you mean {}?", *nearest);
}

}  // namespace boresight::detail
