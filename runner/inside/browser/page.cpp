#include "runner/inside/browser/page.hpp"

#include <bit>
#include <boost/json/serialize.hpp>

#include "allowlist/base64.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "runner/inside/shell/store.hpp"

namespace postern::browser {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds default_action_time = 30s;

constexpr size_t max_typed_key_by_key = 1000;

// There is one tab, since only its navigations are judged.
constexpr const char* keep_to_this_tab = R"(
  const stay = (element, name) => { if (element && !window.frames[element[name]] && !/^_(self|top|parent)$/.test(element[name])
      && (element[name] || document.querySelector('base[target]'))) element[name] = '_self'; };
  addEventListener('click', event => stay(event.composedPath().find(node => node.matches?.('a, area')), 'target'), true);
  addEventListener('submit', event => { stay(event.target, 'target'); stay(event.submitter, 'formTarget'); }, true);
  window.open = url => { if (url) location.assign(url); return window; };)";

std::chrono::milliseconds milliseconds_at(const json::value& action, std::string_view pointer,
                                          std::chrono::milliseconds otherwise) {
  const json::value number = value_at(action, pointer);
  return number.is_number() ? std::chrono::milliseconds{number.to_number<int64_t>()} : otherwise;
}

std::string host_of(std::string_view url) {
  if (url.find("://") == std::string_view::npos || url.starts_with("file:")) return printable(url, 60);
  url.remove_prefix(url.find("://") + 3);
  url = url.substr(0, url.find_first_of("/?#"));
  return printable(url.substr(url.rfind('@') + 1));
}

// The proxy answers a refused plain request itself, with a page like any other.
std::string refusal_in(const json::value& response) {
  const json::value fields = value_at(response, "/headers");
  if (!fields.is_object()) return {};
  for (const auto& field : fields.get_object()) {
    const std::string value = text_at(field.value(), "");
    if (equal_ignoring_case(field.key(), "proxy-status") && value.starts_with("postern;"))
      return "the proxy answered " + value;
  }
  return {};
}

}  // namespace

Page::Page(bool reaches_loopback, Deadline deadline) : deadline_(deadline) {
  browser_.emplace([this](const std::string& method, const json::value& event) { handle_event(method, event); },
                   reaches_loopback, deadline);
  for (const char* domain : {"Page.enable", "Network.enable", "Inspector.enable"})
    browser_->call(domain, {}, deadline);
  browser_->call("Page.addScriptToEvaluateOnNewDocument", {{"source", std::string("{") + keep_to_this_tab + "}"}},
                 deadline);
}

void Page::handle_event(const std::string& method, const json::value& event) {
  if (!browser_) return;
  const bool is_top_frame = text_at(event, "/frameId") == browser_->page_id();
  const bool is_document = text_at(event, "/requestId") == document_request_;
  if (method == "Page.javascriptDialogOpening") browser_->send("Page.handleJavaScriptDialog", {{"accept", true}});
  if (method == "Inspector.targetCrashed") throw Refusal(ErrorCode::browser_failed, "the page has crashed");
  if (method == "Page.windowOpen" && failure_.empty()) {
    url_ = text_at(event, "/url");
    failure_ = "the page opened it in another window";
  }
  if (is_top_frame && (method == "Page.frameStartedLoading" || method == "Page.frameRequestedNavigation")) {
    is_loading_ |= method == "Page.frameStartedLoading" || text_at(event, "/disposition") == "currentTab";
  }
  if (is_top_frame && method == "Page.frameStoppedLoading") is_loading_ = false;
  if (is_top_frame && method == "Page.navigatedWithinDocument") url_ = text_at(event, "/url");
  if (is_top_frame && method == "Network.requestWillBeSent" && text_at(event, "/type") == "Document") {
    document_request_ = text_at(event, "/requestId");
    url_ = text_at(event, "/request/url");
    status_.reset();
  }
  if (is_document && method == "Network.responseReceived") {
    status_ = value_at(event, "/response/status").to_number<int64_t>();
    if (failure_.empty()) failure_ = refusal_in(value_at(event, "/response"));
    if (failure_.empty() && status_ >= 400 && !allows_error_status_)
      failure_ = "the server answered " + std::to_string(*status_);
  }
  if (is_document && method == "Network.loadingFailed" && value_at(event, "/canceled") != true)
    note_error(text_at(event, "/errorText"));
}

void Page::note_error(const std::string& error) {
  // This one stands for an error status with an empty page, and the status has been judged.
  if (failure_.empty() && !(status_ && error == "net::ERR_HTTP_RESPONSE_CODE_FAILURE")) failure_ = error;
}

// Waits for a navigation that has begun, and throws if the last one failed.
void Page::settle() {
  if (!browser_->listen_until([&] { return !is_loading_ || !failure_.empty(); }, deadline_))
    failure_ = "it did not finish loading in time";
  if (!failure_.empty())
    throw Refusal(ErrorCode::navigation_failed, "cannot load " + host_of(url_) + ": " + printable(failure_));
}

json::value Page::evaluate(const std::string& expression) {
  const json::value result = browser_->call(
      "Runtime.evaluate", {{"expression", expression}, {"returnByValue", true}, {"awaitPromise", true}}, deadline_);
  if (value_at(result, "/exceptionDetails").is_null()) {
    const json::value& beyond_json = value_at(result, "/result/unserializableValue");  // "NaN", "10n".
    return beyond_json.is_null() ? value_at(result, "/result/value") : beyond_json;
  }
  const std::string description = text_at(result, "/exceptionDetails/exception/description");
  throw Error(description.empty()
                  ? "the script threw " + json::serialize(value_at(result, "/exceptionDetails/exception/value"))
                  : description);
}

// Waits for the action's element, and runs `body` with it as `element`. While that gives `{unready: WHY}`, it waits
// on.
json::value Page::on_element(const json::value& action, const std::string& body) {
  const std::string given = text_at(action, "/selector");
  const std::string selector = json_string(given.empty() ? "body" : given);
  const std::string script =
      "(element => element && [(() => {" + body + "})()])(document.querySelector(" + selector + "))";
  for (;;) {
    settle();
    const json::value found = evaluate(script);
    const std::string unready = text_at(found, "/0/unready");
    if (found.is_array() && unready.empty()) return value_at(found, "/0");
    if (Clock::now() + 100ms >= deadline_) {
      throw Refusal(ErrorCode::action_timeout, unready.empty() ? "no element matches " + printable(selector)
                                                               : printable(selector) + " is " + printable(unready));
    }
    browser_->listen_until([] { return false; }, Clock::now() + 50ms);
  }
}

json::object Page::navigate(const json::value& action) {
  allows_error_status_ = value_at(action, "/allowErrorStatus") == true;
  url_ = text_at(action, "/url");
  try {
    const json::value result = browser_->call("Page.navigate", {{"url", url_}}, deadline_);
    note_error(text_at(result, "/errorText"));
    if (value_at(result, "/isDownload") == true) failure_ = "it is a download, not a page";
  } catch (const Error& error) {
    failure_ = error.what();
  }
  settle();
  return {{"status", status_ ? json::value(*status_) : json::value()}, {"title", evaluate("document.title")}};
}

json::object Page::click(const json::value& action) {
  const json::value centre =
      on_element(action,
                 "element.scrollIntoView({block: 'center', inline: 'center', behavior: 'instant'});"
                 "const box = element.getClientRects()[0];"
                 "if (!box) return {unready: 'not visible'};"
                 "if (element.matches(':disabled')) return {unready: 'disabled'};"
                 "const point = [box.x + box.width / 2, box.y + box.height / 2];"
                 "const hit = document.elementFromPoint(...point);"
                 "const is_reached = element.contains(hit) || hit?.closest('label')?.control === element;"
                 "return is_reached ? point : {unready: 'covered by another element'};");
  for (const char* step : {"mousePressed", "mouseReleased"}) {
    browser_->call("Input.dispatchMouseEvent",
                   {{"type", step},
                    {"x", value_at(centre, "/0")},
                    {"y", value_at(centre, "/1")},
                    {"button", "left"},
                    {"clickCount", 1}},
                   deadline_);
  }
  return {};
}

json::object Page::type(const json::value& action) {
  on_element(
      action,
      "if (document.activeElement === element) return;"
      "element.focus(); if (document.activeElement !== element) throw new Error('the element takes no input');"
      "if (element.value && !element.selectionEnd) getSelection().modify('move', 'forward', 'documentboundary');");
  const std::string text = text_at(action, "/text");
  for (std::string_view rest = text; !rest.empty();) {
    if (rest.size() > max_typed_key_by_key && rest[0] != '\n') {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      browser_->call("Input.insertText", {{"text", line}}, deadline_);
      rest.remove_prefix(line.size());
      continue;
    }
    const size_t size = std::max(std::countl_one(static_cast<unsigned char>(rest[0])), 1);  // Of a UTF-8 character.
    const std::string_view character = rest.substr(0, size);
    rest.remove_prefix(character.size());
    json::object key{{"type", "keyDown"}, {"key", character}, {"text", character}};
    if (is_alphanumeric(character[0])) key["windowsVirtualKeyCode"] = std::toupper(character[0]);
    if (character == "\n")
      key = {{"type", "keyDown"}, {"key", "Enter"}, {"text", "\r"}, {"windowsVirtualKeyCode", 13}};
    browser_->call("Input.dispatchKeyEvent", key, deadline_);
    key["type"] = "keyUp";
    browser_->call("Input.dispatchKeyEvent", key, deadline_);
  }
  return {};
}

json::object Page::screenshot(const json::value& action) {
  json::object settings{{"format", "png"}};
  if (value_at(action, "/fullPage") == true) {
    settings["captureBeyondViewport"] = true;
    settings["clip"] = evaluate(
        "({x: 0, y: 0, scale: 1, width: Math.min(document.documentElement.scrollWidth, 16384),"
        " height: Math.min(document.documentElement.scrollHeight, 16384)})");
  }
  const std::string png =
      from_base64(text_at(browser_->call("Page.captureScreenshot", settings, deadline_), "/data")).value();
  const std::string given = text_at(action, "/path");
  const std::string path = given.empty() ? "screenshot.png" : given;
  shell::store_file(path, [&](const Fd& file) {
    if (!write_all(file.get(), png)) throw_errno("write", path);
  });
  return {{"path", path}, {"bytes", png.size()}};
}

json::object Page::act(const json::value& action) {
  const std::string kind = text_at(action, "/type");
  const std::chrono::milliseconds pause = milliseconds_at(action, "/ms", 0ms);
  deadline_ = Clock::now() + pause + milliseconds_at(action, "/timeoutMs", default_action_time);
  settle();
  json::object said;
  try {
    if (kind == "navigate") said = navigate(action);
    if (kind == "click") said = click(action);
    if (kind == "type") said = type(action);
    if (kind == "text") said = {{"text", on_element(action, "return element.innerText ?? element.textContent;")}};
    if (kind == "evaluate") said = {{"value", evaluate(text_at(action, "/expression"))}};
    if (kind == "screenshot") said = screenshot(action);
    if (kind == "wait") browser_->listen_until([] { return false; }, Clock::now() + pause);
    if (kind == "wait" && !text_at(action, "/selector").empty()) on_element(action, "");
  } catch (const Error&) {
    if (!failure_.empty()) settle();  // That is the better explanation.
    throw;
  }
  // A navigation that the action set off is announced before the page's next task has run. On a page that may
  // run no script, no timer fires, but postTask says so.
  try {
    evaluate("new Promise(done => { setTimeout(done); globalThis.scheduler?.postTask?.(() => {})?.catch(done); })");
  } catch (const Refusal&) {
    settle();
    throw;
  } catch (const Error&) {
    // The page was left meanwhile.
  }
  settle();
  return said;
}

}  // namespace postern::browser
