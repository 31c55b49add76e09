#include "boresight/cli/cli.h"

#include <CLI/CLI.hpp>
#include <filesystem>

#include "boresight/cli/command.h"
#include "boresight/cli/help.h"
#include "boresight/cli/messages.h"
#include "boresight/core/error.h"
#include "boresight/core/text.h"

namespace boresight::detail {

#define BORESIGHT_ENTRY(name) Command name##_command();
#include "commands.inc"
#undef BORESIGHT_ENTRY

namespace {

std::vector<Command> all_commands() {
  std::vector<Command> commands = {
#define BORESIGHT_ENTRY(name) name##_command(),
#include "commands.inc"
#undef BORESIGHT_ENTRY
  };
  for (Command& command : commands) {
    command.parameters.push_back(
        {"--threads", Parameter::kOptional, "Threads to use (default: all CPUs)", "N"});
    command.parameters.push_back({"--json", Parameter::kFlag, "Print one JSON object"});
  }
  arrange_by_subject(commands);
  return commands;
}

std::string last_name(const Parameter& parameter) {
  return parameter.names.substr(parameter.names.rfind(',') + 1);
}

// CLI11 would first complain of whatever the mistyped word left missing.
void refuse_mistyped(const CLI::App& app, const std::vector<Command>& commands) {
  const auto refuse = [](const std::string& owner, const char* kind, const std::string& typed,
                         const std::vector<std::string>& names) {
    const std::string near = suggestion(typed, names);
    fail("{} has no {} {}{}", owner, kind, quote(typed),
         near.empty() ? str("; see {} --help", owner) : near);
  };
  std::vector<std::string> names;
  for (const Command& command : commands) {
    names.push_back(command.name);
    const CLI::App* parsed = app.get_subcommand(command.name);
    if (!parsed->parsed()) continue;
    std::vector<std::string> flags = {"--help"};
    for (const Parameter& parameter : command.parameters) {
      if (parameter.names.starts_with('-')) flags.push_back(last_name(parameter));
    }
    for (const std::string& word : parsed->remaining()) {
      if (word.starts_with('-') && word != "--")
        refuse("boresight " + command.name, "flag", word.substr(0, word.find('=')), flags);
    }
    return;
  }
  for (const std::string& word : app.remaining()) {
    if (word.starts_with('-')) refuse("boresight", "flag", word, {"--help", "--version"});
    refuse("boresight", "command", word, names);
  }
}

void declare(CLI::App& app, const Parameter& parameter) {
  if (parameter.kind == Parameter::kFlag) {
    app.add_flag(parameter.names)
        ->description(parameter.help)
        ->group(parameter.group)
        ->disable_flag_override();
    return;
  }
  CLI::Option* option = app.add_option(parameter.names)->description(parameter.help);
  option->type_name(parameter.names.starts_with('-') ? parameter.value_name : "");
  if (parameter.names.starts_with('-')) option->group(parameter.group);
  option->required(parameter.kind == Parameter::kRequired ||
                   parameter.kind == Parameter::kOneOrMore);
  if (parameter.kind == Parameter::kRepeated) option->take_all();
  const bool positional = !parameter.names.starts_with('-');
  if (parameter.kind == Parameter::kOneOrMore ||
      (parameter.kind == Parameter::kRepeated && positional))
    option->expected(1, -1)->allow_extra_args();
}

int invoke(const Command& command, const CLI::App& parsed, std::ostream& out, std::ostream& err,
           const Extensions& extensions, const std::set<std::string>& flags) {
  const bool json = parsed.count("--json") > 0;
  FlagSpeller json_out(out, flags, true);
  Invocation call{.json = json, .out = json ? json_out : out, .err = err, .extensions = extensions};
  for (const Parameter& parameter : command.parameters) {
    const std::string name = last_name(parameter);
    const CLI::Option* option = parsed.get_option(name);
    if (option->count() > 0) call.given[name] = option->results();
  }
  call.threads = static_cast<int>(call.integer("--threads", 0));
  const int status = command.run(call);
  if (!out.flush()) throw Error("cannot write to standard output");
  return status;
}

}  // namespace

int run_cli(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err,
            const Extensions& extensions) {
  std::vector<Command> commands = all_commands();
  std::set<std::string> flags;  // Of any command: `merge` gives the warnings of `eval`.
  FlagSpeller messages(err, flags, false);
  CLI::App app("Scores, runs, feeds and ships vision models.", "boresight");
  app.set_version_flag("--version", str("boresight {}", version()));
  app.require_subcommand(0, 1);
  app.get_formatter()->enable_footer_formatting(false);
  for (Command& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.help);
    subcommand->group(command.subject)->footer(describe_protocol(command, arguments));
    for (const Parameter& parameter : command.parameters) {
      declare(*subcommand, parameter);
      flags.insert(last_name(parameter));
    }
  }
  try {
    try {
      app.parse(std::vector(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() != 0) refuse_mistyped(app, commands);
      return app.exit(error, out, messages) == 0 ? kExitDone : kExitBadInput;
    }
    for (const Command& command : commands) {
      const CLI::App* parsed = app.get_subcommand(command.name);
      if (parsed->parsed()) return invoke(command, *parsed, out, messages, extensions, flags);
    }
    messages << app.help();
  } catch (const Error& error) {
    messages << "error: " << error.what() << '\n';
  } catch (const std::filesystem::filesystem_error& error) {
    messages << "error: " << printable(error.what()) << '\n';
  } catch (const std::bad_alloc&) {
    messages << "error: out of memory\n";
  }
  return kExitBadInput;
}

}  // namespace boresight::detail
