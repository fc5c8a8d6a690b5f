#include "proxy/audit.hpp"

#include <fmt/format.h>

#include <ctime>

#include "base/text.hpp"

namespace postern {
namespace {

int64_t milliseconds_since_epoch(std::chrono::system_clock::time_point time) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

std::string string_or_null(std::string_view text) { return text.empty() ? "null" : json_string(text); }

std::string as_json(const AuditRecord& record) {
  const bool refused = is_refusal(record.outcome);
  std::string line = fmt::format(
      R"({{"time":"{}","event":"{}","run":{},"client":"{}","method":{},"host":{},"port":{},"address":{},)"
      R"("decision":"{}","reason":"{}","rule":{},"status":{},"bytesUp":{},"bytesDown":{},"durationMs":{})",
      rfc3339(record.time), record.still_open ? "open" : "end", string_or_null(record.run), record.client.text(),
      string_or_null(record.method), record.target ? json_string(record.target->host.text()) : "null",
      record.target ? std::to_string(record.target->port) : "null",
      record.address ? json_string(record.address->text()) : "null", refused ? "deny" : "allow",
      token(refused ? record.outcome : Reason::listed), string_or_null(record.rule),
      record.status == 0 ? "null" : std::to_string(record.status), record.bytes_up, record.bytes_down,
      record.duration.count());
  if (record.server_name) line += R"(,"serverName":)" + json_string(record.server_name->text());
  if (!refused && record.outcome != Reason::listed) line += fmt::format(R"(,"error":"{}")", token(record.outcome));
  return line + "}\n";
}

// Squid's native format: time elapsed client code/status bytes method URL user hierarchy/peer type.
std::string as_squid(const AuditRecord& record) {
  const bool connect = record.method == "CONNECT";
  const bool refused = is_refusal(record.outcome);
  const char* allowed_code = connect ? "TCP_TUNNEL" : "TCP_MISS";
  std::string url = "error:invalid-request";
  if (const auto& target = record.target) {
    url = connect ? target->text()
                  : "http://" + (target->port == 80 ? target->host.bracketed() : target->text()) + '/';
  }
  const int64_t end = milliseconds_since_epoch(record.time + record.duration);
  return fmt::format("{}.{:03} {:6} {} {}/{:03} {} {} {} {} {} -\n", end / 1000, end % 1000,
                     record.duration.count(), record.client.text(), refused ? "TCP_DENIED" : allowed_code,
                     record.status, record.bytes_down, record.method.empty() ? "NONE" : record.method, url,
                     record.run.empty() ? "-" : record.run,
                     record.address && !refused ? "HIER_DIRECT/" + record.address->text() : "HIER_NONE/-");
}

}  // namespace

std::string rfc3339(std::chrono::system_clock::time_point time) {
  const int64_t total = milliseconds_since_epoch(time);
  const time_t seconds = total / 1000;
  tm utc{};
  ::gmtime_r(&seconds, &utc);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday,
                     utc.tm_hour, utc.tm_min, utc.tm_sec, total % 1000);
}

std::string format_record(const AuditRecord& record, AuditFormat format) {
  if (format == AuditFormat::json) return as_json(record);
  return record.still_open ? "" : as_squid(record);
}

std::string format_gap(uint64_t lost, AuditFormat format) {
  const auto now = std::chrono::system_clock::now();
  if (format == AuditFormat::json)
    return fmt::format("{{\"time\":\"{}\",\"event\":\"lost\",\"records\":{}}}\n", rfc3339(now), lost);
  AuditRecord gap;
  gap.time = now;
  gap.run = fmt::format("lost-{}-records", lost);
  gap.outcome = Reason::overloaded;
  return as_squid(gap);
}

}  // namespace postern
