#include "service/api/result_text.hpp"

#include <fmt/format.h>

#include <boost/json/serialize.hpp>

#include "allowlist/base64.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

constexpr size_t piece_bytes = size_t{48} << 10;  // A multiple of three, so that base64 needs no padding between.

bool is_text(std::string_view bytes) { return valid_utf8_prefix(bytes) == bytes.size(); }

// Takes about a piece off `bytes`, and splits no character. What is not UTF-8 becomes U+FFFD.
std::string take_text(std::string_view& bytes) {
  std::string text;
  while (!bytes.empty() && text.size() < piece_bytes) {
    const size_t valid = valid_utf8_prefix(bytes.substr(0, piece_bytes));
    text += valid > 0 ? bytes.substr(0, valid) : "\ufffd";
    bytes.remove_prefix(std::max<size_t>(valid, 1));
  }
  return text;
}

}  // namespace

void JsonPieces::add_field(std::string_view key, Form form, std::string_view bytes) {
  add(fmt::format(R"(,"{}":")", key));
  parts_.push_back({form, {}, bytes});
  add("\"");
}

void JsonPieces::add_text_field(std::string_view key, std::string_view bytes) { add_field(key, Form::text, bytes); }

void JsonPieces::add_base64_field(std::string_view key, std::string_view bytes) {
  add_field(key, Form::base64, bytes);
}

void JsonPieces::add_bytes_field(std::string_view key, std::string_view bytes) {
  add_text_field(key, bytes);
  if (!is_text(bytes)) add_base64_field(fmt::format("{}Base64", key), bytes);
}

std::string JsonPieces::take_piece() {
  std::string piece;
  while (!parts_.empty() && piece.size() < piece_bytes) {
    Part& part = parts_.front();
    if (part.form == Form::json) {
      piece += part.json;
    } else if (part.form == Form::base64) {
      piece += to_base64(part.bytes.substr(0, piece_bytes));
      part.bytes.remove_prefix(std::min(piece_bytes, part.bytes.size()));
    } else {
      const std::string quoted = boost::json::serialize(boost::json::string_view{take_text(part.bytes)});
      piece.append(quoted, 1, quoted.size() - 2);
    }
    if (part.bytes.empty()) parts_.pop_front();
  }
  return piece;
}

std::string JsonPieces::take_all() {
  std::string all;
  while (!parts_.empty()) all += take_piece();
  return all;
}

std::string event_line(const char* name, boost::json::object event) {
  event["event"] = name;
  return boost::json::serialize(event) + '\n';
}

std::string error_event(const char* name, const Refusal& refusal) {
  return event_line(name,
                    {{"error", {{"code", token(refusal.code())}, {"message", printable(refusal.what(), 2000)}}}});
}

std::string output_event(bool is_errors, std::string_view bytes, std::optional<uint64_t> end) {
  JsonPieces event;
  event.add(is_errors ? R"({"event":"stderr")" : R"({"event":"stdout")");
  event.add_bytes_field("data", bytes);
  event.add(end ? fmt::format(",\"offset\":{}}}\n", *end) : "}\n");
  return event.take_all();
}

JsonPieces result_json(const boost::json::object& result, const Record& record) {
  JsonPieces json;
  std::string fields = boost::json::serialize(result);
  fields.pop_back();  // Its closing brace.
  json.add(std::move(fields));
  if (record.has_output) {
    json.add_bytes_field("stdout",
                         record.capability == Capability::browser_action ? std::string_view{} : record.output);
    json.add_bytes_field("stderr", record.errors);
    json.add(fmt::format(R"(,"stdoutTruncated":{},"stderrTruncated":{})", record.output_cut, record.errors_cut));
  }
  if (record.has_output && record.capability == Capability::artifact_read && !result.contains("error")) {
    const bool is_utf8 = is_text(record.output);
    json.add_text_field("encoding", is_utf8 ? "utf8" : "base64");
    is_utf8 ? json.add_text_field("content", record.output) : json.add_base64_field("content", record.output);
  }
  json.add("}");
  return json;
}

}  // namespace postern
