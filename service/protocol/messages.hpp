#pragma once

#include "base/helper.hpp"
#include "base/message.hpp"
#include "service/protocol/job.hpp"

// What the worker and the supervisor say to each other. Each connection carries one Order, and then its answers.
// The worker has parsed the caller's bytes. The supervisor checks the values again, and parses nothing.
//
// Closing the connection cancels a run that is not detached, and a service that is not yet ready.

namespace postern {

inline constexpr size_t output_piece_bytes = 65536;
inline constexpr std::chrono::minutes output_wait_time{5};  // For the worker to have room for those pieces.

// Answered by a HealthReport.
struct GetHealth {};

// Answered by a MetricsReport.
struct GetMetrics {};

// Answered by RunStreams if the job has any, and then as GetRun is. A service is answered as ProbeService is, once
// it is ready.
struct StartRun {
  Job job;
  std::optional<Confinement> router{};  // Of the worker's own router, if the job is a service and there is one.
};

// Each is answered by a RunState or a Record.
struct GetRun {
  std::string id;
};
struct CancelRun {
  std::string id;
};

// Answered by a ReadyService, or else as GetRun is.
struct ProbeService {
  std::string id;
};

// Answered by a ServiceStream.
struct DialService {
  std::string name;
  Confinement router;  // Of the router that the stream is for.
};

// Answered by Done.
struct RemoveWorkspace {
  std::string name;
};

// Answered at once, by an OutputBatch.
struct ReadOutput {
  static constexpr uint64_t from_now = UINT64_MAX;

  std::string id;
  uint64_t from = 0;
};

struct SendInput {
  std::string bytes;
  bool is_last = false;
};
struct SignalRun {
  int signal = 0;
};
using RunControl = std::variant<SendInput, SignalRun, winsize>;

// Answered at once, by Done or NoRoom.
struct ControlRun {
  std::string id;
  RunControl control;
};

// Each of these four is answered by a SessionReport.
struct StartSession {
  Job description;  // Of its sandbox. The time limit is its lifetime.
  std::optional<std::chrono::milliseconds> idle_time{};
  bool adds_ceiling = false;   // It may also reach all that the ceiling allows.
  bool has_home_link = false;  // See shell::home_link.
};
struct GetSession {
  std::string id;
};
struct ChangeSession {
  std::string id;
  std::optional<std::vector<std::string>> allow{};
  bool adds_ceiling = false;
  std::optional<std::chrono::milliseconds> idle_time{};
  std::optional<std::chrono::milliseconds> lifetime{};  // From now.
  bool only_extends = false;
};
struct EndSession {
  std::string id;
};

// Answered by a ReadyService, which has only its name.
struct PublishPort {
  std::string session;
  uint16_t port = 0;
  std::optional<Confinement> router{};
};

// Lists are in the order of their ids.
struct Page {
  static constexpr size_t max_limit = 1000;

  std::string after{};
  size_t limit = 100;
};

// These are answered by a SessionList, a RunList and a WorkspaceList.
struct ListSessions {
  Page page;
};
struct ListRuns {
  Page page;
  bool of_services = false;
  std::string session{};     // Empty for all.
  bool is_by_label = false;  // Only those that have one, with it. None that has ended does.
};
struct ListWorkspaces {
  Page page;
};

struct Order {
  using Request = std::variant<GetHealth, StartRun, GetRun, CancelRun, ProbeService, DialService, RemoveWorkspace,
                               ReadOutput, ControlRun, StartSession, GetSession, ChangeSession, EndSession,
                               PublishPort, ListSessions, ListRuns, ListWorkspaces, GetMetrics>;

  std::string workers_hash;
  bool production_only = false;  // The dev profile must refuse it.
  Request request;
};

struct HealthReport {
  std::string json;
};

struct MetricsReport {
  std::string text;  // In Prometheus's format.
};

struct RunStreams {
  Fd input;
  Fd output;
  Fd errors;
};

struct RunState {
  Capability capability = Capability::exec_argv;
  bool is_running = false;  // Otherwise it is queued.
};

struct ReadyService {
  std::string name;
  bool is_live = false;
  std::string result;  // So far, as JSON.
};

struct ServiceStream {
  Fd stream;
};

// A Record with more than a piece of output comes without it, after an OutputSizes and the pieces.
struct OutputSizes {
  uint64_t output = 0;
  uint64_t errors = 0;
};
struct OutputPiece {
  bool is_errors = false;
  std::string bytes;
};

struct OutputBatch {
  uint64_t offset = 0;  // Of the first piece. It is past what was asked for if that is no longer kept.
  uint64_t end = 0;     // Of all the output so far.
  bool has_ended = false;
  std::vector<OutputPiece> pieces{};
  Fd changed{};             // If there is nothing yet, this turns readable when there is.
  bool is_unknown = false;  // The run was an earlier supervisor's.
};

struct NoRoom {
  Fd changed;  // Turns readable when the order may be sent again.
};

struct SessionReport {
  std::string json;
  std::string end_reason;  // Empty while it runs.
  std::string label{};     // These two are known only until it has ended.
  Limits limits{};
};

struct SessionList {
  std::vector<SessionReport> sessions{};
  bool has_more = false;
};

enum class RunStage { queued, running, finished };
constexpr RunStage last_enumerator(RunStage /*any*/) { return RunStage::finished; }

struct RunSummary {
  std::string id;
  Capability capability = Capability::exec_argv;
  std::string session;
  RunStage stage = RunStage::finished;
  std::string label{};
};

struct RunList {
  std::vector<RunSummary> runs{};
  bool has_more = false;
};

struct WorkspaceSummary {
  std::string name;
  bool is_in_use = false;
};

struct WorkspaceList {
  std::vector<WorkspaceSummary> workspaces{};
  bool has_more = false;
};

// Any order may be answered by Failed, with a code.
using Answer = std::variant<Failed, Done, HealthReport, RunStreams, RunState, Record, ReadyService, ServiceStream,
                            OutputSizes, OutputPiece, OutputBatch, NoRoom, SessionReport, SessionList, RunList,
                            WorkspaceList, MetricsReport>;

}  // namespace postern
