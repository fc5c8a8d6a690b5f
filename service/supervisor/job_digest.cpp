#include "service/supervisor/job_digest.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/hash.hpp"

namespace postern {

std::string digest_of(const Job& job) {
  // Keys and values, each with its length in front. A field that is added later must write nothing unless it is
  // set.
  std::string text;
  const auto add = [&](std::string_view key, const std::string& value) {
    text += fmt::format("{}:{}{}:", key.size(), key, value.size());
    text += value;
  };
  add("id", job.id);
  add("named", "1");
  add("capability", token(job.capability));
  add("workspace", job.workspace);
  add("proxied", job.network == NetworkMode::proxy_only ? "1" : "0");
  add("delivery", "0");
  add("input", job.input);
  for (const std::string& argument : job.arguments) add("argument", argument);
  for (const std::string& rule : job.allow) add("allow", rule);
  for (const Credential& credential : job.credentials) {
    add("credential", credential.name);
    for (const std::string& host : credential.hosts) add("host", host);
  }
  const Limits& limits = job.limits;
  if (limits.memory_bytes) add("memory", std::to_string(*limits.memory_bytes));
  if (limits.pids) add("pids", std::to_string(*limits.pids));
  if (limits.cpus) add("cpus", std::to_string(std::llround(*limits.cpus * 1e6)));
  if (limits.disk_bytes) add("disk", std::to_string(*limits.disk_bytes));
  if (limits.time) add("time", std::to_string(limits.time->count()));
  if (job.is_service()) {
    add("port", std::to_string(job.service.port));
    add("ready", std::to_string(job.service.ready_time.count()));
  }
  if (!job.session.empty()) add("session", job.session);
  if (job.terminal) add("terminal", "1");
  if (job.opens_input) add("open", "1");
  return sha256(text);
}

}  // namespace postern
