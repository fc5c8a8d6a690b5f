#pragma once

#include <boost/json/value.hpp>

#include "tools/cli/mcp/commands.hpp"

namespace postern::mcp {

struct ToolResult {
  std::string text;
  bool is_error = false;
};

// What a model can do with a sandbox. Any thread may call this.
class Tools {
 public:
  // `rules` are those that the run has started with.
  Tools(Sandbox& sandbox, const RunSpec& spec, std::vector<std::string> rules);

  // The result of tools/list.
  static const boost::json::value& descriptions();
  static bool has(const std::string& name);

  std::string instructions() const;

  // Whatever goes wrong is a result too, in words for the model.
  ToolResult call(const std::string& name, const boost::json::value& arguments, int cancel_fd);

  Commands& commands() { return commands_; }

 private:
  ToolResult exec(const boost::json::value& arguments, int cancel_fd);
  ToolResult read_file(const boost::json::value& arguments, int cancel_fd);
  ToolResult write_file(const boost::json::value& arguments, int cancel_fd);
  ToolResult list_files(const boost::json::value& arguments, int cancel_fd);
  Ran on_file(std::vector<std::string> words, std::string input, size_t most_bytes, int cancel_fd);
  std::string describe_refusals(const std::optional<Traffic>& before);

  Sandbox& sandbox_;
  const RunSpec& spec_;
  std::vector<std::string> rules_;
  Commands commands_;
};

}  // namespace postern::mcp
