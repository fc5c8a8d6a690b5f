#pragma once

#include "net/http/exchange.hpp"
#include "net/io/slow_jobs.hpp"
#include "service/api/request.hpp"
#include "service/api/result.hpp"
#include "service/api/result_text.hpp"
#include "service/api/supervisor_call.hpp"
#include "service/preview/router_process.hpp"

namespace postern {

// What all of a worker's requests share. It belongs to the worker's one I/O thread.
struct WorkerContext {
  SupervisorLink supervisor;
  std::string preview_url;  // With "*" for a service's name.
  std::optional<RouterProcess> router{};
  Semaphore health_checks{supervisor.executor, 4};
  SlowJobs parsers{};  // For JSON that is so large that parsing it would hold up other callers.
  unsigned jobs_parsed = 0;
};

// One request to the API.
struct Call {
  Exchange& exchange;
  WorkerContext& worker;
  std::string name{};  // Of the run, the service, the session or the workspace.
  std::string path{};  // Within the workspace, as it was written.
  Query query{};

  // Reads the body, and makes a job of it with `parse`.
  Awaitable<Job> read_job(Job (*parse)(std::string_view)) const;

  Awaitable<boost::json::value> read_json() const;

  // An order that has one answer, which must be of that kind.
  template <typename Wanted>
  Awaitable<Wanted> ask(Order::Request request) const {
    SupervisorAnswer answer = co_await ask_supervisor(worker.supervisor, std::move(request));
    co_return expect<Wanted>(std::move(answer.content));
  }

  // As checked_result.
  Awaitable<boost::json::object> check(std::shared_ptr<const Record> record, Expectation expected) const;

  Awaitable<void> respond(int status, const boost::json::value& body, const std::string& fields = {}) const;

  // A 200 with a length. The pieces are made twice, first to learn that length.
  Awaitable<void> respond(JsonPieces json) const;

  // A 200 without a length.
  Awaitable<void> begin_stream(std::string_view content_type) const;
};

// Every response of the worker is made here, or with the same header fields.
Reply json_reply(int status, const std::string& json, const std::string& fields = {});

}  // namespace postern
