#pragma once

#include "proxy/control/protocol.hpp"
#include "runner/spec/spec.hpp"

// What `ps`, `allow`, `deny`, `watch` and `exec` say to a live run. A connection carries one request and its
// answer. After Started, the client sends ProcessRequests until the run answers with Exited.

namespace postern::live {

struct Describe {};

struct Description {
  std::string project;  // Empty for none.
  std::vector<std::string> command;
  std::chrono::milliseconds started{};  // Since 1970.
  bool is_review = false;
  std::vector<Question> questions{};
};

struct ChangeRule {
  std::string rule;
  bool allows = false;
};

struct RuleChanged {
  std::string added;                     // As a list has it.
  std::vector<std::string> withdrawn{};  // Earlier changes that this one undoes.
  std::string obstacle{};                // Why an allow has no effect. Empty if it has.
};

struct Observe {
  uint64_t last_event = 0;
};

struct Execute {
  std::vector<std::string> command;
  std::map<std::string, std::string> environment;  // On top of the main process's.
  std::optional<winsize> terminal;
  bool errors_join_output = false;
  std::string callers_folder;
  std::vector<std::string> secret_names;
};

struct Started {
  Fd input;
  Fd output;
  Fd errors;
};

struct SendSignal {
  int signal = 0;
};

struct ResizeTerminal {
  winsize size{};
};

struct Exited {
  int exit_code = 0;
  std::optional<Failed> error{};
};

struct Request {
  // The client's process namespace, which must be the run's. No workload can get a descriptor for that, so none is
  // obeyed even if it finds the socket.
  Fd proof;
  std::variant<Describe, ChangeRule, Observe, Execute> content;
};

using ProcessRequest = std::variant<SendSignal, ResizeTerminal>;
using Answer = std::variant<Description, RuleChanged, control::Activity, Started, Exited, Failed>;

}  // namespace postern::live
