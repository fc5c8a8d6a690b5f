#include "tools/cli/mcp/server.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <climits>
#include <csignal>

#include "base/json.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "runner/inside/protocol/shell.hpp"
#include "runner/programs/embedded.hpp"
#include "tools/cli/mcp/tools.hpp"

// Messages are JSON-RPC 2.0, one on each line.

namespace postern::mcp {
namespace {

namespace json = boost::json;

constexpr size_t max_message_bytes = size_t{16} << 20;
constexpr size_t max_calls = 64;
constexpr std::array<std::string_view, 4> versions{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

enum class Fault {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602
};

// One thread reads, and each call of a tool has its own. None of them holds up the thread that attends to the
// sandbox.
class Server {
 public:
  explicit Server(Tools& tools) : tools_(tools), reader_([this] { read_all(); }) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() {
    ::eventfd_write(stop_.get(), 1);
    std::unique_lock lock{mutex_};
    for (const auto& call : running_) ::eventfd_write(call.second->get(), 1);
    lock.unlock();
    reader_.join();
  }

  int done_fd() const { return done_.get(); }

 private:
  // False if we are to stop.
  bool await(int fd, short events) const {
    std::array<pollfd, 2> watched{{{fd, events, 0}, {stop_.get(), POLLIN, 0}}};
    while (::poll(watched.data(), watched.size(), -1) < 0) {
    }
    return watched[1].revents == 0;
  }

  void read_all() {
    {
      Threads calls{2 * max_calls};
      std::string unread;
      bool is_skipping = false;
      for (size_t searched = 0; await(STDIN_FILENO, POLLIN) && read_some(STDIN_FILENO, unread);
           searched = unread.size()) {
        for (size_t end = 0; (end = unread.find('\n', searched)) != std::string::npos; searched = 0) {
          if (!std::exchange(is_skipping, false)) take(std::string_view{unread}.substr(0, end), calls);
          unread.erase(0, end + 1);
        }
        if (unread.size() <= max_message_bytes) continue;
        if (!std::exchange(is_skipping, true))
          refuse({}, Fault::invalid_request, "a message is larger than 16 MiB");
        unread.clear();
      }
      if (!is_skipping && !is_any_readable({stop_.get()})) take(unread, calls);
    }
    ::eventfd_write(done_.get(), 1);
  }

  void take(std::string_view line, Threads& calls) {
    if (trim(line).empty()) return;
    boost::system::error_code error;
    const json::value message = json::parse(trim(line), error);
    if (error) return refuse({}, Fault::parse_error, "that is not JSON: " + error.message());
    const json::value& id = value_at(message, "/id");
    const std::string method = text_at(message, "/method");
    if (method.empty() && !(value_at(message, "/result").is_null() && value_at(message, "/error").is_null()))
      return;
    if (method.empty() || !(id.is_null() || id.is_string() || id.is_number()))
      return refuse({}, Fault::invalid_request, "a request is one object, with a method");
    if (method == "notifications/cancelled") cancel(value_at(message, "/params/requestId"));
    if (id.is_null()) return;
    if (method == "initialize") return answer(id, greeting(text_at(message, "/params/protocolVersion")));
    if (method == "ping") return answer(id, "{}");
    if (method == "tools/list") return answer(id, json::serialize(Tools::descriptions()));
    if (method == "tools/call") return start_call(id, value_at(message, "/params"), calls);
    refuse(id, Fault::method_not_found, "there is no method " + quote(method));
  }

  std::string greeting(const std::string& version) const {
    return fmt::format(
        R"({{"protocolVersion":"{}","capabilities":{{"tools":{{}}}},"serverInfo":{{"name":"postern","version":"{}"}},"instructions":{}}})",
        std::ranges::count(versions, version) != 0 ? std::string_view{version} : versions[0], POSTERN_VERSION,
        json_string(tools_.instructions()));
  }

  void start_call(const json::value& id, const json::value& parameters, Threads& calls) {
    const std::string name = text_at(parameters, "/name");
    if (!Tools::has(name)) return refuse(id, Fault::invalid_params, "there is no tool " + quote(name));
    const json::value& given = value_at(parameters, "/arguments");
    const auto cancelled = std::make_shared<Fd>(make_event());
    const std::string key = json::serialize(id);
    const auto call = [this, id, key, name, cancelled,
                       arguments = given.is_null() ? json::value(json::object{}) : given] {
      const ToolResult result = tools_.call(name, arguments, cancelled->get());
      forget(key);
      if (!is_any_readable({cancelled->get()})) answer(id, result);
    };
    std::unique_lock lock{mutex_};
    const bool is_new = !running_.contains(key);
    const bool has_started = is_new && running_.size() < max_calls && calls.start(call);
    if (has_started) running_[key] = cancelled;
    lock.unlock();
    if (!is_new) return refuse(id, Fault::invalid_request, "a call with that id is going on");
    if (!has_started)
      answer(id, ToolResult{"64 calls are going on already. Wait for one to end, and try again.", true});
  }

  void forget(const std::string& key) {
    const std::lock_guard lock{mutex_};
    running_.erase(key);
  }

  void cancel(const json::value& id) {
    const std::lock_guard lock{mutex_};
    if (const auto call = running_.find(json::serialize(id)); call != running_.end())
      ::eventfd_write(call->second->get(), 1);
  }

  void answer(const json::value& id, const ToolResult& result) {
    answer(id, fmt::format(R"({{"content":[{{"type":"text","text":{}}}],"isError":{}}})", json_string(result.text),
                           result.is_error));
  }

  void answer(const json::value& id, std::string_view result) { send(id, "result", result); }

  void refuse(const json::value& id, Fault fault, const std::string& message) {
    send(id, "error", fmt::format(R"({{"code":{},"message":{}}})", static_cast<int>(fault), json_string(message)));
  }

  // It writes only what a pipe takes at once, so that a client that does not read cannot keep us from stopping.
  void send(const json::value& id, const char* kind, std::string_view content) {
    const std::string line =
        fmt::format("{{\"jsonrpc\":\"2.0\",\"id\":{},\"{}\":{}}}\n", json::serialize(id), kind, content);
    const std::lock_guard lock{output_mutex_};
    for (size_t at = 0; at < line.size(); at += PIPE_BUF) {
      if (!await(STDOUT_FILENO, POLLOUT) || !write_all(STDOUT_FILENO, line.substr(at, PIPE_BUF))) return;
    }
  }

  Tools& tools_;
  Fd stop_ = make_event();
  Fd done_ = make_event();
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Fd>> running_;  // What cancels each call, by its id.
  std::mutex output_mutex_;
  std::thread reader_;
};

}  // namespace

void plan_session(RunSpec& spec) {
  spec.is_session = true;
  spec.sandbox.tools.push_back({Tool::Kind::carried, shell::program_path, {}, capability_shell_program});
}

RunResult serve_until_exit(Sandbox& sandbox, const RunSpec& spec, std::vector<std::string> rules,
                           const Fd& signals) {
  Tools tools{sandbox, spec, std::move(rules)};
  const Server server{tools};
  std::optional<int> status;  // Once we have ended the sandbox.
  for (;;) {
    // A hang-up of the output shows that the client has gone.
    std::array<pollfd, 5> watched{{{sandbox.attention_fd(), POLLIN, 0},
                                   {tools.commands().background_fd(), POLLIN, 0},
                                   {signals.get(), POLLIN, 0},
                                   {status ? -1 : server.done_fd(), POLLIN, 0},
                                   {status ? -1 : STDOUT_FILENO, 0, 0}}};
    ::poll(watched.data(), watched.size(), -1);
    if (watched[1].revents != 0) tools.commands().drop_background_output();
    const int signal = watched[2].revents != 0 ? take_signal(signals) : 0;
    if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT) status = 128 + signal;
    if (watched[3].revents != 0 || watched[4].revents != 0) status = 0;
    if (status) sandbox.cancel(Clock::now());
    std::optional<RunResult> result = sandbox.wait(Clock::now());
    if (!result) continue;
    if (status && !result->error && result->outcome == Outcome::cancelled) {
      result->exit_code = *status;
      result->signal = *status != 0 ? std::optional{*status - 128} : std::nullopt;
      if (*status == 0) result->outcome = Outcome::exited;
    }
    return *result;
  }
}

}  // namespace postern::mcp
