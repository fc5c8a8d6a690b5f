#include "tests/fault/crowd.hpp"

namespace postern::test {
namespace {

std::string proc_path(pid_t process, const std::string& name) {
  return "/proc/" + std::to_string(process) + '/' + name;
}

}  // namespace

Crowd::Crowd(size_t size, const std::function<void(size_t)>& step) {
  const Deadline end = Clock::now() + 10min;
  for (size_t member = 0; member < size; ++member) {
    members_.emplace_back([this, step, member, end] {
      for (; !is_stopped_ && Clock::now() < end; ++steps_) {
        const std::string failure = error_of([&] { step(member); });
        if (failure.empty()) continue;
        const std::lock_guard lock{mutex_};
        if (failure_.empty()) failure_ = failure;
      }
    });
  }
}

void Crowd::await_steps(size_t more) const {
  const size_t goal = steps_ + more;
  while (steps_ < goal) {
    const size_t before = steps_;
    REQUIRE(eventually([&] { return steps_ > before; }));
  }
}

std::string Crowd::stop() {
  is_stopped_ = true;
  for (std::thread& member : std::exchange(members_, {})) member.join();
  return failure_;
}

size_t descriptors_of(pid_t process) { return list_folder(proc_path(process, "fd")).size(); }

size_t kibibytes_of(pid_t process, const std::string& kind) {
  const std::string status = read_file(proc_path(process, "status"), 65536);
  return std::stoul(status.substr(status.find(kind + ':') + kind.size() + 1));
}

bool runs_clear_all_cgroups() {
  return eventually([] { return sandboxed({}, "true").status == 0 && run_cgroups().empty(); });
}

Squeeze::Squeeze(pid_t process, __rlimit_resource resource, rlim_t limit) : process_(process), resource_(resource) {
  checked(::prlimit(process, resource, nullptr, &before_), "read a limit");
  const rlimit lower{limit, before_.rlim_max};
  checked(::prlimit(process, resource, &lower, nullptr), "lower a limit");
}

}  // namespace postern::test
