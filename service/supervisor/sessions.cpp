#include "service/supervisor/sessions.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/file.hpp"
#include "base/text.hpp"
#include "service/supervisor/run_context.hpp"

// A file is named for its session. It has the lines "postern-session 1", the reason for its end, and its JSON.
// While the session runs, the file says what is true if the supervisor dies, and is dated to the latest time for
// that.

namespace postern {
namespace {

constexpr std::string_view session_header = "postern-session 1";
constexpr size_t max_session_bytes = size_t{48} << 20;

}  // namespace

Sessions::Sessions(const SupervisorSettings& settings)
    : settings_(settings), folder_(settings.host.resources.state_folder + "/sessions") {
  make_folder(folder_, 0700);
}

void Sessions::write_file(SessionFacts facts) const {
  const std::string path = folder_ + '/' + facts.id;
  const bool is_running = !facts.end;
  const timespec latest{std::chrono::system_clock::to_time_t(facts.created + *facts.limits.time), 0};
  if (is_running) {
    facts.end = SessionEnd::supervisor_stopped;
    facts.evidence.network.traffic.reset();
  }
  const SessionReport report = report_whole(std::move(facts), settings_.host);
  replace_file(path, fmt::format("{}\n{}\n{}\n", session_header, report.end_reason, report.json), 0600);
  if (is_running) ::utimensat(AT_FDCWD, path.c_str(), std::array{latest, latest}.data(), 0);
}

SessionReport Sessions::read_file(const std::string& id) const {
  const std::string path = folder_ + '/' + id;
  const std::string text = is_identifier(id) && exists(path) ? postern::read_file(path, max_session_bytes) : "";
  const std::vector<std::string_view> lines = split(text, "\n");
  if (lines.size() != 3 || lines[0] != session_header)
    throw Refusal(ErrorCode::not_found, "session: there is none with the id " + quote(id));
  return {std::string(lines[2]), std::string(lines[1])};
}

void Sessions::host(RunContext& context, const Channel& worker, const StartSession& request) {
  const std::string& id = request.description.id;
  std::unique_lock lock{mutex_};
  if (running_.size() >= settings_.max_sessions) {
    throw Refusal(ErrorCode::too_many_sessions,
                  fmt::format("there are {} sessions already; delete one", settings_.max_sessions));
  }
  if (!running_.emplace(id, nullptr).second) throw Refusal(ErrorCode::id_conflict, "that session exists");
  lock.unlock();
  const std::shared_ptr<void> unlisting{nullptr, [&](void* /*nothing*/) {
                                          const std::lock_guard again{mutex_};
                                          running_.erase(id);
                                        }};
  const auto session =
      std::make_shared<SandboxSession>(context, request, std::vector{worker.fd(), context.stopping.get()});
  write_file(session->facts());
  const SessionReport start = report_whole(session->facts(), settings_.host);
  lock.lock();
  running_[id] = session;
  lock.unlock();
  if (!worker.send<Answer>(start)) session->end(SessionEnd::deleted);  // Nobody knows of it.
  session->attend([&] {
    for (int tries = 0; tries < 2; ++tries) {
      try {
        write_file(session->facts());
        break;
      } catch (const Error&) {
        ::unlink(
            (folder_ + '/' + id).c_str());  // It would give the wrong reason, and on a full disk this makes room.
      }
    }
    const std::lock_guard again{mutex_};
    running_.erase(id);
  });
}

std::shared_ptr<SandboxSession> Sessions::find(const std::string& id) {
  const std::lock_guard lock{mutex_};
  const auto found = running_.find(id);
  return found != running_.end() ? found->second : nullptr;
}

std::shared_ptr<SandboxSession> Sessions::find_running(const std::string& id) {
  if (std::shared_ptr<SandboxSession> session = find(id)) return session;
  throw session_ended(id, read_file(id).end_reason);
}

SessionReport Sessions::report(const std::string& id) {
  const std::shared_ptr<SandboxSession> session = find(id);
  if (!session) return read_file(id);
  session->observe();
  return report_whole(session->facts(), settings_.host);
}

SessionReport Sessions::remove(const std::string& id) {
  const std::shared_ptr<SandboxSession> session = find(id);
  if (!session) return read_file(id);
  session->end(SessionEnd::deleted);
  if (!session->await_end())
    throw Refusal(ErrorCode::supervisor_unavailable, "the session is still being stopped; try again");
  return report_whole(session->facts(), settings_.host);
}

SessionList Sessions::list(const Page& page) {
  std::vector<std::shared_ptr<SandboxSession>> found;
  std::unique_lock lock{mutex_};
  for (auto next = running_.upper_bound(page.after); next != running_.end() && found.size() <= page.limit; ++next) {
    if (next->second) found.push_back(next->second);
  }
  lock.unlock();
  SessionList list{{}, found.size() > page.limit};
  if (list.has_more) found.pop_back();
  for (const auto& session : found) list.sessions.push_back(summarize(session->facts()));
  return list;
}

size_t Sessions::count() {
  const std::lock_guard lock{mutex_};
  return running_.size();
}

void Sessions::forget_old() {
  const auto too_old = std::chrono::system_clock::now() - settings_.result_time;
  for (const std::string& name : list_folder(folder_)) {
    const std::string path = folder_ + '/' + name;
    if (const auto stamp = stamp_of(path); stamp && stamp->modified < too_old && !find(name))
      ::unlink(path.c_str());
  }
}

}  // namespace postern
