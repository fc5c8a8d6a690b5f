#pragma once

#include <boost/json/object.hpp>
#include <deque>
#include <string>

#include "base/error.hpp"
#include "service/protocol/job.hpp"

namespace postern {

// JSON that holds a run's output. It can be seven times the output's size, so it is made piece by piece and never
// held whole. The output must outlive it.
class JsonPieces {
 public:
  // Adds text that is JSON already.
  void add(std::string json) { parts_.push_back({Form::json, std::move(json), {}}); }

  // Adds `,"KEY":"TEXT"`. If the bytes are not UTF-8, KEYBase64 follows, and has them exactly.
  void add_bytes_field(std::string_view key, std::string_view bytes);
  void add_text_field(std::string_view key, std::string_view bytes);
  void add_base64_field(std::string_view key, std::string_view bytes);

  // Takes about 64 KiB off the front. Empty at the end.
  std::string take_piece();
  std::string take_all();

 private:
  enum class Form { json, text, base64 };
  struct Part {
    Form form;
    std::string json;
    std::string_view bytes;
  };

  void add_field(std::string_view key, Form form, std::string_view bytes);

  std::deque<Part> parts_;
};

// The lines of a run's stream. `end` is the offset after those bytes.
std::string event_line(const char* name, boost::json::object event);
std::string error_event(const char* name, const Refusal& refusal);
std::string output_event(bool is_errors, std::string_view bytes, std::optional<uint64_t> end = {});

// A checked result, with the fields that hold the record's output.
JsonPieces result_json(const boost::json::object& result, const Record& record);

}  // namespace postern
