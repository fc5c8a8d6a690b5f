#pragma once

#include <sys/ioctl.h>

#include "base/message.hpp"

// What Postern and sandbox-init say to each other, over a Channel that the workload never holds. In order:
//
//   Confine, Confined, Observed     only under an OCI runtime
//   Survey, Surveyed                only in a container that an engine has made, where the channel is multiplexed
//   SetUp, Ready                    the sandbox is now complete, and can wait as a spare
//   OpenStreams, StreamsOpened      for the main process
//   StartProcess                    the main process
//
// Nothing confirms StartProcess. From then on the workload may have run, so however init ends, there is a result.
// The remaining requests come in any order, until init reports the main process's Exit.
//
// When the channel closes, init exits, and the kernel kills every process in the sandbox.

namespace postern::init {

struct Confine {
  std::vector<std::string> seccomp_programs;
};

struct Confined {
  bool is_gvisor = false;
  bool no_new_privileges = false;
  uint64_t seccomp_filters = 0;
  std::string status;  // These three are tables from /proc.
  std::string devices;
  std::string routes;
  Sender sender{};
};

// Until this, init listens on a TCP port, which shows whose network stack it uses.
struct Observed {};

struct Survey {
  std::vector<std::string> seccomp_programs;  // To be installed first.
  std::vector<std::string> files;
  std::vector<std::string> folders;
  std::vector<std::string> inodes;
};

struct FolderState {
  uint64_t bytes = 0;
  uint64_t free_bytes = 0;
  uint64_t inodes = 0;
  uint64_t free_inodes = 0;
  bool is_mounted_read_only = false;
  bool is_writable = false;
};

// Each map has the paths that were asked for. What could not be read is empty or zero.
struct Surveyed {
  bool is_gvisor = false;
  bool no_new_privileges = false;
  std::map<std::string, std::string> files{};
  std::map<std::string, FolderState> folders{};
  std::map<std::string, uint64_t> inodes{};
  std::vector<std::string> writable_mounts{};  // With those that are in doubt.
};

// Init listens on these ports of loopback, and carries each connection to the proxy.
struct HostPorts {
  std::map<uint16_t, uint16_t> by_inside_port;
  uint32_t proxy_address = 0;
  uint16_t proxy_port = 0;
};

struct SetUp {
  std::optional<uint64_t> max_processes;
  std::optional<uint64_t> open_files;
  std::vector<std::string> writable;
  HostPorts host_ports{};
  Fd workspace{};  // Over this it comes after Ready, and its changes go back after Exit. See transfer.hpp.
};

struct LandlockState {
  uint64_t abi = 0;  // Zero if the kernel has no Landlock.
  uint64_t handled_access = 0;
  uint64_t scopes = 0;
  bool applied = false;
};

struct Ready {
  LandlockState landlock;
  uint64_t max_processes = 0;
  Sender sender{};
};

struct OpenStreams {
  std::optional<winsize> terminal;
  bool errors_join_output = false;
  // Where no descriptor can leave the sandbox, Postern makes the streams, and these are the process's ends. In
  // place of a terminal there is a socket, to which init relays one.
  std::vector<Fd> given{};
};

struct StreamsOpened {
  std::vector<Fd> streams;  // Postern's ends, unless it has made them.
};

// In a container, the image's variables are added where these have none of that name.
struct StartProcess {
  std::vector<std::string> command;  // Empty for a sandbox without a main process.
  std::vector<std::string> environment;
  std::optional<std::chrono::milliseconds> timeout{};  // Of the whole sandbox, so only for the main process.
  std::string folder{};                                // Empty for init's own.
  bool has_layers = false;                             // See rename_broker.hpp.
};

// Starts a further process. `channel` is that process's own: it takes SendSignal, ResizeTerminal and KillTree,
// gives an Exit, and when it closes, the process's group is killed.
struct AddProcess {
  OpenStreams streams;
  StartProcess process;
  Fd channel;
  bool ends_descendants = false;  // They are killed when it ends.
};

// Kills a further process and, in a sandbox without a main one, all its descendants, which may have outlived it.
struct KillTree {};

struct SendSignal {
  int signal = 0;
};

struct ResizeTerminal {
  winsize size{};
};

// Init connects to that port of loopback, writes one byte to `stream`, and relays between the two.
struct Dial {
  uint16_t port = 0;
  Fd stream;
};

struct Suspend {};
struct Suspended {};
struct Resume {};

// The main process has a terminal, and has stopped.
struct Stopped {};

struct Ended {
  int wait_status = 0;
  bool was_last = false;  // No other process is left.
};
struct TimedOut {};
struct Unstartable {
  int error = 0;
};

struct Exit {
  std::variant<Ended, TimedOut, Unstartable, Failed> cause;
  std::string memory_events{};  // In a container, the memory cgroup's table of them.
};

using Request = std::variant<Confine, Observed, Survey, SetUp, OpenStreams, StartProcess, AddProcess, SendSignal,
                             ResizeTerminal, Dial, Suspend, Resume, KillTree>;
using Report = std::variant<Confined, Surveyed, Ready, StreamsOpened, Suspended, Stopped, Exit>;

}  // namespace postern::init
