// The one file that includes CLI11.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <set>

#include "tools/cli/options/command.hpp"
#include "tools/cli/options/config_file.hpp"

namespace postern {
namespace {

class Help : public CLI::Formatter {
 public:
  explicit Help(const Syntax& syntax) : syntax_(syntax) { column_width(34); }

  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    std::string text = "\nUsage: postern " + syntax_.usage + '\n';
    if (!syntax_.examples.empty()) text += "\nExamples:\n";
    for (const std::string& example : syntax_.examples) text += "  postern " + example + '\n';
    return text;
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_name().empty() ? "" : ' ' + option->get_type_name();
  }

 private:
  const Syntax& syntax_;
};

void declare(CLI::App& app, const Option& option, const std::string& group) {
  const bool is_switch = option.value_name.empty();
  CLI::Option* flag = is_switch ? app.add_flag("--" + option.name) : app.add_option("--" + option.name);
  const bool repeats = (option.traits & Option::repeats) != 0;
  flag->description(option.help + (repeats ? " (repeatable)" : ""))
      ->group(group)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (!is_switch) flag->type_name(option.value_name)->expected(1)->allow_extra_args(false);
}

void declare_all(CLI::App& app, const Syntax& syntax) {
  std::set<std::string> declared;
  for (const auto& [group, names] : syntax.groups) {
    for (const std::string& name : names) {
      const auto option = std::ranges::find(syntax.options, name, &Option::name);
      if (option != syntax.options.end() && declared.insert(name).second) declare(app, *option, group);
    }
  }
  const std::string others = syntax.groups.empty() ? "Options" : "Other options";
  for (const Option& option : syntax.options) {
    if (!declared.contains(option.name)) declare(app, option, others);
  }
  if (syntax.groups.empty()) return;
  app.set_help_flag();
  app.set_help_flag("-h,--help", "Prints this help")->group(others);
}

// CLI11 compares each option with all the others, which would take longer than the rest of reading a run's flags.
void declare_mentioned(CLI::App& app, const Syntax& syntax, const Arguments& arguments) {
  std::set<std::string_view> mentioned;
  for (const std::string_view argument : arguments) mentioned.insert(argument.substr(0, argument.find('=')));
  const auto may_ask_for_help = [](std::string_view word) { return word.starts_with("-h") || word == "--help"; };
  if (std::ranges::any_of(mentioned, may_ask_for_help)) return declare_all(app, syntax);
  for (const Option& option : syntax.options) {
    if (mentioned.contains("--" + option.name)) declare(app, option, "Options");
  }
}

}  // namespace

CommandLine read_command_line(const Syntax& syntax, const Arguments& arguments) {
  const std::string hint = "; see `postern " +
                           syntax.usage.substr(0, syntax.usage.find_first_of("[-ABCDEFGHIJKLMNOPQRSTUVWXYZ") - 1) +
                           " --help`";
  CLI::App app{syntax.summary};
  app.formatter(std::make_shared<Help>(syntax));
  app.allow_extras()->prefix_command(syntax.operands == Syntax::Operands::command);
  declare_mentioned(app, syntax, arguments);
  const auto end_of_flags = std::ranges::find(arguments, "--");
  try {
    app.parse(Arguments{std::make_reverse_iterator(end_of_flags), arguments.rend()});
  } catch (const CLI::CallForHelp&) {
    print(app.help());
    throw HelpShown{};
  } catch (const CLI::ParseError& error) {
    throw Error(error.what() + hint);
  }

  Arguments operands = app.remaining();
  const bool has_command = syntax.operands == Syntax::Operands::command && !operands.empty();
  for (const std::string& operand : operands) {
    if (const std::string flag = operand.substr(0, operand.find('=')); operand.starts_with('-') && operand != "-") {
      const std::string nearest = nearest_option(flag.substr(flag.starts_with("--") ? 2 : 1), syntax.options);
      throw Error("there is no option " + quote(flag) + (nearest.empty() ? "" : " (--" + nearest + "?)") + hint);
    }
    if (has_command) break;
  }
  if (end_of_flags != arguments.end())
    operands.insert(operands.end(), end_of_flags + (has_command ? 0 : 1), arguments.end());
  if (syntax.operands == Syntax::Operands::none && !operands.empty())
    throw Error(quote(operands[0]) + " is not expected" + hint);

  Settings flags;
  for (const Option& option : syntax.options) {
    const CLI::Option* flag = app.get_option_no_throw("--" + option.name);
    if (flag != nullptr && !flag->results().empty()) flags.push_back({option.name, flag->results()});
  }
  return {std::move(flags), std::move(operands)};
}

Arguments parse_arguments(const Syntax& syntax, const Arguments& arguments) {
  std::string config;
  Syntax whole = syntax;
  if (syntax.takes_config)
    whole.add({text_option("config", "FILE", "A TOML file of these options. Flags override it", config)});
  const CommandLine line = read_command_line(whole, arguments);
  for (const Setting& flag : line.flags) take(*std::ranges::find(whole.options, flag.name, &Option::name), flag);
  for (const Setting& setting : config.empty() ? Settings{} : read_config_file(config, syntax.options)) {
    if (std::ranges::count(line.flags, setting.name, &Setting::name) == 0)
      take(*std::ranges::find(syntax.options, setting.name, &Option::name), setting);
  }
  return line.operands;
}

}  // namespace postern
