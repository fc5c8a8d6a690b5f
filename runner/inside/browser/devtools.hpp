#pragma once

#include <boost/json/value.hpp>
#include <functional>
#include <string>

#include "base/claim.hpp"
#include "base/json.hpp"
#include "base/process.hpp"

namespace postern::browser {

namespace json = boost::json;

// A headless Chromium, and the DevTools pipe to it.
class DevTools {
 public:
  static constexpr size_t max_message_bytes = size_t{128} << 20;

  using Listener = std::function<void(const std::string& method, const json::value& parameters)>;

  // Starts it with one empty page, which all further calls and events are about.
  DevTools(Listener listener, bool reaches_loopback, Deadline deadline);

  // The call's result. Throws Chromium's error, or a Refusal at the deadline.
  json::value call(const std::string& method, json::object parameters, Deadline deadline);
  void send(const std::string& method, json::object parameters);

  // Passes events to the listener until `done` or the deadline. False if the deadline came first.
  bool listen_until(const std::function<bool()>& done, Deadline deadline);

  const std::string& page_id() const { return page_id_; }

 private:
  Listener listener_;
  Fd to_browser_;
  Fd from_browser_;
  ClaimedFolder profile_;
  Fd complaints_;
  Child browser_;
  std::string unread_;
  std::string session_;
  std::string page_id_;
  int64_t last_id_ = 0;
  int64_t awaited_id_ = 0;
  json::value answer_;
};

}  // namespace postern::browser
