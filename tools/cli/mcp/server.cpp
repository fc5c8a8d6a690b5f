#include "tools/cli/mcp/server.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <boost/json/serialize.hpp>
#include <climits>
#include <csignal>

#include "base/json.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "runner/inside/protocol/shell.hpp"
#include "runner/programs/embedded.hpp"
#include "tools/cli/mcp/methods.hpp"

namespace postern::mcp {
namespace {

namespace json = boost::json;

constexpr size_t max_message_bytes = size_t{16} << 20;
constexpr size_t max_calls = 64;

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
          send(error_response({}, {Fault::invalid_request, "a message is larger than 16 MiB"}));
        unread.clear();
      }
      if (!is_skipping && !is_any_readable({stop_.get()})) take(unread, calls);
    }
    ::eventfd_write(done_.get(), 1);
  }

  void take(std::string_view text, Threads& calls) {
    if (trim(text).empty()) return;
    const Line line = parse_line(trim(text));
    const auto responses = std::make_shared<Responses>(line);
    for (const Message& message : line.messages) {
      if (std::optional<std::string> response = serve(message, responses, calls))
        send(responses->add(std::move(*response)));
    }
  }

  // The response, which is empty for a message that gets none. Nothing if a call has begun, which will add its own.
  std::optional<std::string> serve(const Message& message, const std::shared_ptr<Responses>& responses,
                                   Threads& calls) {
    if (message.failure) return error_response(message.id, *message.failure);
    if (message.method == "notifications/cancelled") cancel(value_at(message.parameters, "/requestId"));
    if (message.id.is_null()) return "";
    if (const std::optional<Failure> failure = find_failure(message)) return error_response(message.id, *failure);
    if (message.method == "tools/call") return start_call(message, responses, calls);
    send(notification_for(message));
    return response_to(message, tools_);
  }

  std::optional<std::string> start_call(const Message& request, const std::shared_ptr<Responses>& responses,
                                        Threads& calls) {
    const auto cancelled = std::make_shared<Fd>(make_event());
    const std::string key = json::serialize(request.id);
    const auto call = [this, request, responses, key, cancelled] {
      const json::value& given = value_at(request.parameters, "/arguments");
      const ToolResult result =
          tools_.call(text_at(request.parameters, "/name"), given.is_null() ? json::value(json::object{}) : given,
                      cancelled->get());
      forget(key);
      send(responses->add(is_any_readable({cancelled->get()}) ? "" : response_to_call(request, result)));
    };
    const std::lock_guard lock{mutex_};
    if (running_.contains(key))
      return error_response(request.id, {Fault::invalid_request, "a call with that id is going on"});
    if (running_.size() == max_calls || !calls.start(call))
      return response_to_call(request,
                              {"64 calls are going on already. Wait for one to end, and try again.", true});
    running_[key] = cancelled;
    return std::nullopt;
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

  // It writes only what a pipe takes at once, so that a client that does not read cannot keep us from stopping.
  void send(std::string line) {
    if (line.empty()) return;
    line += '\n';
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
