#include "boresight/cli/cli.h"

#include <CLI/CLI.hpp>
#include <filesystem>

#include "boresight/cli/command.h"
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
  return commands;
}

void declare(CLI::App& app, const Parameter& parameter) {
  if (parameter.kind == Parameter::kFlag) {
    app.add_flag(parameter.names)->description(parameter.help)->disable_flag_override();
    return;
  }
  CLI::Option* option = app.add_option(parameter.names)->description(parameter.help);
  option->type_name(parameter.names.starts_with('-') ? parameter.value_name : "");
  option->required(parameter.kind == Parameter::kRequired ||
                   parameter.kind == Parameter::kOneOrMore);
  if (parameter.kind == Parameter::kRepeated) option->take_all();
  if (parameter.kind == Parameter::kOneOrMore) option->expected(1, -1)->allow_extra_args();
}

int invoke(const Command& command, const CLI::App& parsed, std::ostream& out, std::ostream& err,
           const Extensions& extensions) {
  Invocation call{.out = out, .err = err, .extensions = extensions};
  for (const Parameter& parameter : command.parameters) {
    const std::string name = parameter.names.substr(parameter.names.rfind(',') + 1);
    const CLI::Option* option = parsed.get_option(name);
    if (option->count() > 0) call.given[name] = option->results();
  }
  call.threads = static_cast<int>(call.integer("--threads", 0));
  call.json = call.has("--json");
  const int status = command.run(call);
  if (!out.flush()) throw Error("cannot write to standard output");
  return status;
}

}  // namespace

int run_cli(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err,
            const Extensions& extensions) {
  const std::vector<Command> commands = all_commands();
  CLI::App app("Scores, runs, feeds and ships vision models.", "boresight");
  app.set_version_flag("--version", str("boresight {}", version()));
  app.require_subcommand(0, 1);
  for (const Command& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.help);
    for (const Parameter& parameter : command.parameters) declare(*subcommand, parameter);
  }
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
    for (const Command& command : commands) {
      const CLI::App* parsed = app.get_subcommand(command.name);
      if (parsed->parsed()) return invoke(command, *parsed, out, err, extensions);
    }
    err << app.help();
  } catch (const CLI::ParseError& error) {
    if (app.exit(error, out, err) == 0) return kExitDone;
  } catch (const Error& error) {
    err << "error: " << error.what() << '\n';
  } catch (const std::filesystem::filesystem_error& error) {
    err << "error: " << printable(error.what()) << '\n';
  } catch (const std::bad_alloc&) {
    err << "error: out of memory\n";
  }
  return kExitBadInput;
}

}  // namespace boresight::detail
