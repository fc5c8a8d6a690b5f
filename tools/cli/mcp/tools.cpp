#include "tools/cli/mcp/tools.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/parse.hpp>

#include "base/failure_text.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "runner/inside/protocol/shell.hpp"
#include "service/api/schema.hpp"
#include "tools/cli/run/advice.hpp"

namespace postern::mcp {
namespace {

constexpr size_t max_stream_bytes = 30'000;
constexpr size_t max_read_bytes = 60'000;
constexpr size_t max_listed_files = 1000;
constexpr size_t max_listing_bytes = size_t{2} << 20;
constexpr size_t max_told_rules = 50;
constexpr std::chrono::seconds default_timeout{120};

// Models write for bash, which an image may lack.
constexpr const char* shell_line = R"(command -v bash >/dev/null && exec bash -c "$1"; exec sh -c "$1")";

constexpr const char* tools_json = R"json({"tools": [
  {"name": "exec",
   "description": "Runs a shell line in the sandbox, and gives its exit status and output. Each call starts a new shell in the working folder. Files, and servers started with &, stay for later calls. Long output is cut in the middle.",
   "inputSchema": {"type": "object", "required": ["command"], "additionalProperties": false, "properties": {
     "command": {"type": "string", "maxLength": 130000, "description": "A line for bash, or for sh where there is no bash."},
     "stdin": {"type": "string", "description": "Its input. The default is none."},
     "timeout_seconds": {"type": "integer", "minimum": 1, "maximum": 86400, "description": "It is killed after this time. The default is 120."}}}},
  {"name": "read_file",
   "description": "Gives the text of a file in the sandbox, up to 60,000 bytes at a time.",
   "annotations": {"readOnlyHint": true, "openWorldHint": false},
   "inputSchema": {"type": "object", "required": ["path"], "additionalProperties": false, "properties": {
     "path": {"type": "string", "minLength": 1, "maxLength": 4096, "description": "Absolute, or relative to the working folder."},
     "offset": {"type": "integer", "minimum": 0, "maximum": 9007199254740992, "description": "The byte at which to start."}}}},
  {"name": "write_file",
   "description": "Makes or replaces a file in the sandbox, with the folders above it.",
   "annotations": {"idempotentHint": true, "openWorldHint": false},
   "inputSchema": {"type": "object", "required": ["path", "content"], "additionalProperties": false, "properties": {
     "path": {"type": "string", "minLength": 1, "maxLength": 4096, "description": "Absolute, or relative to the working folder."},
     "content": {"type": "string"}}}},
  {"name": "list_files",
   "description": "Lists a folder in the sandbox, up to 1,000 entries. A folder's name ends in a slash.",
   "annotations": {"readOnlyHint": true, "openWorldHint": false},
   "inputSchema": {"type": "object", "additionalProperties": false, "properties": {
     "path": {"type": "string", "maxLength": 4096, "description": "The default is the working folder."},
     "depth": {"type": "integer", "minimum": 1, "maximum": 100, "description": "How many levels to list. The default is 1."}}}}
]})json";

const json::value* description_of(const std::string& name) {
  const json::array& tools = Tools::descriptions().at("tools").as_array();
  const auto* found =
      std::ranges::find(tools, name, [](const json::value& tool) { return text_at(tool, "/name"); });
  return found != tools.end() ? found : nullptr;
}

ProcessSpec usual_process(const RunSpec& spec) { return {{}, spec.process.environment, {}, spec.process.folder}; }

// What `now` has beyond `before`. Destinations keep their places.
Traffic since(Traffic now, const Traffic& before) {
  for (size_t i = 0; i < std::min(now.destinations.size(), before.destinations.size()); ++i)
    now.destinations[i].requests -= before.destinations[i].requests;
  std::erase_if(now.destinations, [](const Traffic::Destination& each) { return each.requests == 0; });
  now.left_out -= before.left_out;
  return now;
}

std::string describe_ending(const Ran& ran, std::chrono::seconds timeout) {
  if (ran.has_timed_out) {
    return fmt::format(
        "The command was killed after {} seconds. Give it a larger timeout_seconds, or start it with "
        "`>log 2>&1 &` and read the log later.",
        timeout.count());
  }
  if (ran.result.error) return "The command did not start: " + ran.result.error->message;
  if (ran.result.outcome == Outcome::cancelled) return "The sandbox has ended.";
  return fmt::format(
      "Exit status {}.{}{}", ran.result.exit_code,
      ran.result.signal ? fmt::format(" It was killed by signal {}.", *ran.result.signal) : "",
      ran.has_left_streams_open
          ? " Something goes on in the background. Its further output is dropped, unless you send it to a file."
          : "");
}

}  // namespace

Tools::Tools(Sandbox& sandbox, const RunSpec& spec, std::vector<std::string> rules)
    : sandbox_(sandbox),
      spec_(spec),
      rules_(std::move(rules)),
      commands_(sandbox, usual_process(spec), spec.attestation.get()) {
  if (rules_.size() <= max_told_rules) return;
  rules_.resize(max_told_rules);
  rules_.emplace_back("and more");
}

const json::value& Tools::descriptions() {
  static const json::value tools = json::parse(tools_json);
  return tools;
}

bool Tools::has(const std::string& name) { return description_of(name) != nullptr; }

std::string Tools::instructions() const {
  return fmt::format(
      "These tools work in one Linux sandbox, without root. The working folder is {}.{} {}",
      spec_.process.folder.empty() ? "/workspace" : spec_.process.folder,
      spec_.sandbox.layers.empty() ? "" : " The user reviews your changes there before they reach the project.",
      rules_.empty() ? "No host on the network is allowed."
                     : "The network allows only: " + join(rules_, ", ") + '.');
}

ToolResult Tools::call(const std::string& name, const json::value& arguments, int cancel_fd) {
  const std::string problem = schema_problem(description_of(name)->at("inputSchema"), "", arguments);
  if (!problem.empty()) return {"The arguments are wrong. " + problem, true};
  try {
    if (name == "exec") return exec(arguments, cancel_fd);
    if (name == "read_file") return read_file(arguments, cancel_fd);
    return name == "write_file" ? write_file(arguments, cancel_fd) : list_files(arguments, cancel_fd);
  } catch (const std::exception& error) {
    return {failure_text(error), true};
  }
}

std::string Tools::describe_refusals(const std::optional<Traffic>& before) {
  const std::optional<Traffic> now = sandbox_.observe().network.traffic;
  if (!now || !before) return {};
  const Traffic traffic = since(*now, *before);
  const std::vector<std::string> lines = report_refusals(traffic);
  if (lines.empty()) return {};
  std::string text = "\nThe sandbox's proxy reports:\n- " + join(lines, "\n- ");
  if (std::ranges::none_of(traffic.destinations, is_refusal, &Traffic::Destination::reason)) return text;
  return text + fmt::format(
                    "\nThat is the user's policy, and not a fault of the network, so trying again or by another "
                    "route will not "
                    "help. Do without it, or tell the user what you need and why. Where --allow RULE would allow "
                    "it, the user can "
                    "run `postern allow {} RULE` in a terminal, which takes effect at once.",
                    spec_.id);
}

ToolResult Tools::exec(const json::value& arguments, int cancel_fd) {
  const uint64_t seconds = number_at(arguments, "/timeout_seconds");
  const Command command{{"/bin/sh", "-c", shell_line, "sh", text_at(arguments, "/command")},
                        text_at(arguments, "/stdin"),
                        seconds != 0 ? std::chrono::seconds{seconds} : default_timeout,
                        max_stream_bytes};
  const std::optional<Traffic> before = sandbox_.observe().network.traffic;
  const Ran ran = commands_.run(command, cancel_fd);
  std::string text = ran.output.text();
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  if (const std::string errors = ran.errors.text(); !errors.empty())
    text += "Standard error:\n" + errors + (errors.ends_with('\n') ? "" : "\n");
  text += describe_ending(ran, command.timeout) + describe_refusals(before);
  if (ran.result.exit_code != 0 && spec_.sandbox.network == NetworkMode::off)
    text += "\nIf it needed the network: the user has switched that off for this sandbox.";
  return {text, ran.result.exit_code != 0};
}

Ran Tools::on_file(std::vector<std::string> words, std::string input, size_t most_bytes, int cancel_fd) {
  words.insert(words.begin(), {shell::program_path, "file"});
  Ran ran = commands_.run({std::move(words), std::move(input), default_timeout, most_bytes, true}, cancel_fd);
  if (ran.result.exit_code == 0 || ran.output.is_cut()) return ran;
  const std::string errors = ran.errors.text();
  std::string_view cause = trim(errors);
  if (take_until(cause, ':').empty()) throw Error(describe_ending(ran, default_timeout));
  const bool is_barred = cause.ends_with("Read-only file system") || cause.ends_with("Permission denied");
  throw Error(fmt::format("{}.{}", trim(cause),
                          is_barred ? " The sandbox hides or protects that path. Work in the working folder or in "
                                      "/tmp, or ask the user to do this."
                                    : ""));
}

ToolResult Tools::read_file(const json::value& arguments, int cancel_fd) {
  const uint64_t offset = number_at(arguments, "/offset");
  std::string text =
      on_file({"read", text_at(arguments, "/path"), std::to_string(offset), std::to_string(max_read_bytes + 1)}, {},
              2 * max_read_bytes, cancel_fd)
          .output.text();
  if (text.find('\0') != std::string::npos)
    return {"That is not a text file. Look at it with exec, and a program such as file or od.", true};
  if (text.size() <= max_read_bytes) return {text};
  text.resize(without_split_character(std::string_view{text}.substr(0, max_read_bytes)).size());
  return {fmt::format("{}\n[The file goes on. Read the rest with offset {}.]", text, offset + text.size())};
}

ToolResult Tools::write_file(const json::value& arguments, int cancel_fd) {
  const std::string content = text_at(arguments, "/content");
  const std::string path = text_at(arguments, "/path");
  on_file({"write", path, "0"}, (content.empty() ? "" : shell::frame(content)) + shell::frame(""), max_stream_bytes,
          cancel_fd);
  return {fmt::format("Wrote {} bytes to {}.", content.size(), path)};
}

ToolResult Tools::list_files(const json::value& arguments, int cancel_fd) {
  const uint64_t depth = std::max<uint64_t>(number_at(arguments, "/depth"), 1);
  const std::string lines =
      on_file({"list", text_at(arguments, "/path"), std::to_string(depth)}, {}, max_listing_bytes, cancel_fd)
          .output.text();
  std::string text;
  size_t count = 0;
  size_t folder_size = 0;
  for (const std::string_view line : split(lines, "\n")) {
    boost::system::error_code is_cut;
    const json::value entry = json::parse(line, is_cut);
    if (is_cut || ++count > max_listed_files || text.size() > max_read_bytes)
      return {text + "[There are more. List a folder within it, or use exec with find.]"};
    const std::string path = text_at(entry, "/path");
    if (count == 1) folder_size = path.rfind('/') + 1;
    text += path.substr(std::min(folder_size, path.size()));
    const std::string type = text_at(entry, "/type");
    if (type == "link") text += " -> " + text_at(entry, "/target");
    if (type == "file") text += fmt::format(" ({} bytes)", number_at(entry, "/size"));
    text += type == "folder" ? "/\n" : "\n";
  }
  return {text.empty() ? "The folder is empty." : text};
}

}  // namespace postern::mcp
