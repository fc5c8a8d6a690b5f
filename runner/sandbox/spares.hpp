#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/fd.hpp"
#include "runner/spec/spec.hpp"

namespace postern {

// What a runtime can build of a sandbox before it knows the run.
class PreparedSandbox {
 public:
  PreparedSandbox() = default;
  PreparedSandbox(const PreparedSandbox&) = delete;
  PreparedSandbox& operator=(const PreparedSandbox&) = delete;
  virtual ~PreparedSandbox() = default;
};

// A spare is a sandbox without a process. It is built ahead, like those of the last runs, and observed as any
// other. Each is used once. Any thread may call it.
class Spares {
 public:
  using Prepare = std::function<std::unique_ptr<PreparedSandbox>(const SandboxSpec&)>;

  struct Settings {
    size_t most = 0;
    size_t max_builders = 0;
    std::chrono::seconds lifetime{};
  };

  Spares(Settings settings, Prepare prepare) : settings_(settings), prepare_(std::move(prepare)) {}
  Spares(const Spares&) = delete;
  Spares& operator=(const Spares&) = delete;
  ~Spares();

  // One that was built from just this `shape`, or null. `Built` is the type that they are prepared as.
  template <typename Built>
  std::unique_ptr<Built> take(const SandboxSpec& shape) {
    return std::unique_ptr<Built>{static_cast<Built*>(take_any(shape).release())};
  }

  // Has one built, if there is a place for it.
  void order(const SandboxSpec& shape);
  size_t count();

 private:
  struct Spare {
    enum class State { ordered, building, built };

    SandboxSpec shape;
    State state = State::ordered;
    bool is_promised = false;  // Someone waits for it.
    std::unique_ptr<PreparedSandbox> sandbox{};
    Deadline expires = no_deadline;
  };

  std::unique_ptr<PreparedSandbox> take_any(const SandboxSpec& shape);
  void work();

  Settings settings_;
  Prepare prepare_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Spare> spares_;  // The oldest first.
  bool is_closing_ = false;
  std::vector<std::thread> builders_;
};

}  // namespace postern
