#pragma once

#include <optional>

#include "runner/inside/browser/devtools.hpp"

namespace postern::browser {

// The one page, and what became of its last navigation, however that was started.
class Page {
 public:
  Page(bool reaches_loopback, Deadline deadline);

  // Carries out one action of the API, and returns what is to be said of it. Throws if it fails.
  json::object act(const json::value& action);

  const std::string& url() const { return url_; }

 private:
  void handle_event(const std::string& method, const json::value& event);
  void note_error(const std::string& error);
  void settle();
  json::value evaluate(const std::string& expression);
  json::value on_element(const json::value& action, const std::string& body);

  json::object navigate(const json::value& action);
  json::object click(const json::value& action);
  json::object type(const json::value& action);
  json::object screenshot(const json::value& action);

  std::string url_ = "about:blank";
  std::string document_request_;
  std::optional<int64_t> status_;
  std::string failure_;  // Why the document is no page of the server's, if it is not.
  bool is_loading_ = false;
  bool allows_error_status_ = false;
  Deadline deadline_;
  std::optional<DevTools> browser_;
};

}  // namespace postern::browser
