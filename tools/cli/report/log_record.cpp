#include "tools/cli/report/log_record.hpp"

#include <algorithm>
#include <array>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <vector>

#include "allowlist/request_path.hpp"
#include "base/text.hpp"

namespace postern::report {
namespace {

namespace json = boost::json;
using namespace std::chrono;
using Event = LogRecord::Event;

constexpr size_t max_word_bytes = 64;
constexpr size_t max_name_bytes = 300;
constexpr Time end_of_9999 = sys_days{10000y / January / 1};

// "12" after a decimal point is 120.
std::optional<milliseconds> parse_thousandths(std::string_view digits) {
  if (!std::ranges::all_of(digits, is_digit)) return std::nullopt;
  return milliseconds{parse_number<int>((std::string(digits.substr(0, 3)) + "000").substr(0, 3)).value()};
}

// In `shape`, a zero stands for any digit.
bool has_shape(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text, shape,
                            [](char c, char wanted) { return wanted == '0' ? is_digit(c) : c == wanted; });
}

uint16_t digits_at(std::string_view text, size_t at, size_t size = 2) {
  return parse_number<uint16_t>(text.substr(at, size)).value();
}

// Postern writes "Z", but a log collector may have changed the zone.
std::optional<minutes> parse_zone(std::string_view text) {
  if (text == "Z") return 0min;
  if (!has_shape(text, "+00:00") && !has_shape(text, "-00:00")) return std::nullopt;
  const minutes offset = hours{digits_at(text, 1)} + minutes{digits_at(text, 4)};
  return text[0] == '+' ? offset : -offset;
}

// RFC 3339: 2026-01-31T23:59:59.999Z
std::optional<Time> parse_date_and_time(std::string_view text) {
  const std::string_view whole = text.substr(0, 19);
  if (!has_shape(whole, "0000-00-00T00:00:00") && !has_shape(whole, "0000-00-00 00:00:00")) return std::nullopt;
  const std::string_view rest = text.substr(whole.size());
  std::string_view fraction = rest.substr(0, rest.find_first_of("Z+-"));
  const std::optional<minutes> zone = parse_zone(rest.substr(fraction.size()));
  if (!take_until(fraction, '.').empty()) return std::nullopt;
  const std::optional<milliseconds> thousandths = parse_thousandths(fraction);
  const year_month_day date{year{digits_at(text, 0, 4)}, month{digits_at(text, 5)}, day{digits_at(text, 8)}};
  if (!date.ok() || !thousandths || !zone) return std::nullopt;
  return sys_days{date} + hours{digits_at(text, 11)} + minutes{digits_at(text, 14)} + seconds{digits_at(text, 17)} +
         *thousandths - *zone;
}

// 1769903999.999
std::optional<Time> parse_epoch_time(std::string_view text) {
  const std::optional<uint32_t> whole = parse_number<uint32_t>(take_until(text, '.'));
  const std::optional<milliseconds> thousandths = parse_thousandths(text);
  if (!whole || !thousandths || text.empty()) return std::nullopt;
  return Time{seconds{*whole} + *thousandths};
}

// A key that is missing or null gives the empty value. One of the wrong type spoils the record.
class Fields {
 public:
  explicit Fields(const json::object& object) : object_(object) {}

  std::string_view text(std::string_view key, size_t max_bytes = max_word_bytes) {
    const json::value* value = find(key, &json::value::is_string);
    return value == nullptr ? std::string_view{} : std::string_view{value->get_string()}.substr(0, max_bytes);
  }

  uint64_t number(std::string_view key) {
    const json::value* value = find(key, &json::value::is_number);
    boost::system::error_code error;
    const uint64_t number = value == nullptr ? 0 : value->to_number<uint64_t>(error);
    are_sound_ &= !error;
    return number;
  }

  bool is_true(std::string_view key) {
    const json::value* value = find(key, &json::value::is_bool);
    return value != nullptr && value->get_bool();
  }

  bool are_sound() const { return are_sound_; }

 private:
  const json::value* find(std::string_view key, bool (json::value::*has_type)() const noexcept) {
    const json::value* value = object_.if_contains(key);
    if (value == nullptr || value->is_null()) return nullptr;
    if ((value->*has_type)()) return value;
    are_sound_ = false;
    return nullptr;
  }

  const json::object& object_;
  bool are_sound_ = true;
};

bool read_request(Fields& fields, LogRecord& record) {
  const std::string_view decision = fields.text("decision");
  const uint64_t port = fields.number("port");
  if ((decision != "allow" && decision != "deny") || port > UINT16_MAX) return false;
  const std::string_view host = fields.text("host", max_name_bytes);
  if (std::optional<Host> parsed = Host::parse(host)) {
    record.target = {std::move(*parsed), static_cast<uint16_t>(port)};
  } else {
    record.bad_host = host.empty() ? fields.text("address") : host;  // An address in disguise has no host.
  }
  record.run = fields.text("run");
  record.client = fields.text("client");
  record.method = fields.text("method");
  record.is_refused = decision == "deny";
  record.reason = fields.text(record.is_refused ? "reason" : "error");
  record.has_failed = !record.is_refused && !record.reason.empty();
  record.rule = fields.text("rule", max_name_bytes);
  record.status = fields.number("status");
  record.bytes_up = fields.number("bytesUp");
  record.bytes_down = fields.number("bytesDown");
  record.duration_ms = fields.number("durationMs");
  record.is_inspected = fields.is_true("inspected");
  record.path = fields.text("path", PathReadings::max_bytes);
  if (const std::string_view name = fields.text("serverName", max_name_bytes); !name.empty())
    record.server_name = Host::parse(name);
  record.hello_reason = fields.text("helloReason");
  return true;
}

std::optional<LogRecord> parse_json(std::string_view line) {
  std::array<unsigned char, 4096> room;  // NOLINT(*-member-init): enough for an ordinary record, and filled by it.
  json::monotonic_resource memory{room.data(), room.size()};
  boost::system::error_code error;
  const json::value value = json::parse(line, error, &memory);
  if (error || !value.is_object()) return std::nullopt;

  Fields fields{value.get_object()};
  const std::optional<Time> time = parse_date_and_time(fields.text("time"));
  const std::string_view event = fields.text("event");
  if (!time || event.empty()) return std::nullopt;
  LogRecord record;
  record.time = *time;
  if (event == "end" || event == "open") {
    record.event = event == "end" ? Event::end : Event::open;
    if (!read_request(fields, record)) return std::nullopt;
  } else if (event == "lost") {
    record.event = Event::lost;
    record.lost = fields.number("records");
  } else {
    record.event = Event::unknown;
  }
  return fields.are_sound() ? std::optional{std::move(record)} : std::nullopt;
}

// Squid's own logs may have a password or a query in a URL, and neither is kept.
void read_squid_url(std::string_view text, LogRecord& record) {
  if (text.starts_with("error:") || text == "-") return;
  const std::optional<Url> url = split_url(text);
  std::string_view authority = url ? url->authority : text.substr(0, text.find_first_of("/?"));
  authority.remove_prefix(authority.rfind('@') + 1);
  const ParsedTarget parsed = parse_target((url ? url->scheme + "://" : "") + std::string(authority));
  if (const auto* target = std::get_if<Target>(&parsed)) {
    record.target = {target->host, record.method == "DNS" ? Target::any_port : target->port};
  } else {
    record.bad_host = authority.substr(0, max_name_bytes);
  }
  if (!url) return;
  record.is_inspected = url->scheme == "https";
  // Postern writes a slash where it does not record the path.
  const std::string_view path = url->path.substr(0, std::min(url->path.find('?'), PathReadings::max_bytes));
  if (path != "/") record.path = path;
}

// The user of the line that stands for lost records is "lost-N-records".
std::optional<uint64_t> parse_lost_count(std::string_view user) {
  if (take_until(user, '-') != "lost") return std::nullopt;
  const std::optional<uint64_t> count = parse_number<uint64_t>(take_until(user, '-'));
  return user == "records" ? count : std::nullopt;
}

// The native format: end elapsed client code/status bytes method URL user hierarchy/peer type.
std::optional<LogRecord> parse_squid(std::string_view line) {
  const std::vector<std::string_view> words = split(line, " \t");
  if (words.size() < 10 || words[8].find('/') == std::string_view::npos) return std::nullopt;
  std::string_view result = words[3];
  const std::string_view code = take_until(result, '/');
  const std::optional<Time> end = parse_epoch_time(words[0]);
  const std::optional<uint32_t> elapsed = parse_number<uint32_t>(words[1]);
  const std::optional<uint16_t> status = parse_number<uint16_t>(result);
  const std::optional<uint64_t> bytes = parse_number<uint64_t>(words[4]);
  if (!end || !elapsed || !status || !bytes) return std::nullopt;

  LogRecord record;
  record.is_squids = true;
  record.time = *end - milliseconds{*elapsed};
  record.duration_ms = *elapsed;
  record.status = *status;
  record.method = words[5].substr(0, max_word_bytes);
  // A run may have such a name too, but its requests have a method or a status.
  if (const auto lost = parse_lost_count(words[7]); lost && record.method == "NONE" && *status == 0) {
    record.event = Event::lost;
    record.lost = *lost;
    return record;
  }
  read_squid_url(words[6], record);
  record.is_refused = code.find("_DENIED") != std::string_view::npos;
  const bool has_no_peer = words[8].ends_with("/-");
  record.has_failed =
      !record.is_refused && (*status >= 500 ? has_no_peer || *bytes == 0 : has_no_peer && *bytes == 0);
  // Squid counts the bytes of its own error pages.
  const bool is_error_page = (record.is_refused || record.has_failed) && *status >= 300;
  record.bytes_down = is_error_page ? 0 : *bytes;
  return record;
}

}  // namespace

bool LogRecord::is_http_request() const {
  return !method.empty() && method != "CONNECT" && method != "TCP" && method != "SOCKS5" && method != "DNS";
}

std::optional<LogRecord> parse_record(std::string_view line) {
  std::optional<LogRecord> record = line.starts_with('{') ? parse_json(line) : parse_squid(line);
  if (record && (record->time < Time{} || record->time >= end_of_9999)) record.reset();
  return record;
}

bool is_torn_record(std::string_view line) {
  constexpr std::string_view json_start = R"({"time":")";
  constexpr size_t squid_time_bytes = 14;
  if (line.starts_with('{'))
    return json_start.starts_with(line.substr(0, json_start.size())) && !line.ends_with('}');
  const std::string_view first = take_until(line, ' ');
  return first.size() == squid_time_bytes && parse_epoch_time(first);
}

}  // namespace postern::report
