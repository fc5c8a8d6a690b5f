#include "runner/inside/browser/devtools.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cerrno>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/inside/protocol/browser.hpp"

namespace postern::browser {
namespace {

std::vector<std::string> command_line(const std::string& profile, bool reaches_loopback) {
  // Its own sandbox needs namespaces, which ours denies. Without the bypass list it would dial loopback
  // and link-local addresses directly. The rest keeps it from requests that nobody asked for.
  const std::string proxy = variable("http_proxy");
  return {
      chromium_path,
      "--headless",
      "--no-sandbox",
      "--no-zygote",
      "--remote-debugging-pipe",
      "--user-data-dir=" + profile,
      proxy.empty() ? "--no-proxy-server" : "--proxy-server=" + proxy,
      std::string("--proxy-bypass-list=<-loopback>") +
          (reaches_loopback ? ";localhost;*.localhost;127.0.0.0/8;[::1];0.0.0.0;sandbox" : ""),
      "--window-size=1280,800",
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--no-default-browser-check",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--disable-extensions",
      "--disable-breakpad",
      "--disable-domain-reliability",
      "--no-pings",
      "--password-store=basic",
      "--mute-audio",
      "--disable-features=HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,Translate,OptimizationHints,MediaRouter,"
      "AutofillServerCommunication,NetworkTimeServiceQuerying,BackForwardCache",
      "--no-startup-window"};
}

// Browsers may run side by side in a session, and each starts with an empty profile.
ClaimedFolder claim_profile() {
  sweep_leftovers("/tmp", "chromium-", [](const ClaimedFolder& leftover) { remove_tree(leftover.path); });
  return claim_folder("/tmp", "chromium-", 0700);
}

// A page can make strings that end in half a surrogate pair, which the parser refuses.
void replace_lone_surrogates(std::string& text) {
  const auto unit_at = [&](size_t at) {
    return text.compare(std::min(at, text.size()), 2, "\\u") == 0
               ? parse_number<unsigned>(std::string_view{text}.substr(at + 2, 4), 16).value_or(0)
               : 0;
  };
  for (size_t at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    const unsigned half = unit_at(at) & 0xfc00;
    if (half == 0xd800 && (unit_at(at + 6) & 0xfc00) == 0xdc00) {
      at += 6;
    } else if (half == 0xd800 || half == 0xdc00) {
      text.replace(at + 2, 4, "fffd");
    }
  }
}

}  // namespace

DevTools::DevTools(Listener listener, bool reaches_loopback, Deadline deadline)
    : listener_(std::move(listener)),
      profile_(claim_profile()),
      complaints_(open_file(profile_.path + "/postern.log", O_RDWR | O_CREAT | O_APPEND, 0600)) {
  {
    Pipe commands = make_pipe();
    Pipe answers = make_pipe();
    const Fd null = open_file("/dev/null", O_RDWR);
    browser_ = spawn({command_line(profile_.path, reaches_loopback),
                      current_environment(),
                      {null.get(), null.get(), complaints_.get(), commands.read.get(), answers.write.get()}});
    to_browser_ = std::move(commands.write);
    from_browser_ = std::move(answers.read);
  }
  page_id_ = text_at(call("Target.createTarget", {{"url", "about:blank"}}, deadline), "/targetId");
  session_ =
      text_at(call("Target.attachToTarget", {{"targetId", page_id_}, {"flatten", true}}, deadline), "/sessionId");
}

void DevTools::send(const std::string& method, json::object parameters) {
  json::object message{{"id", ++last_id_}, {"method", method}, {"params", std::move(parameters)}};
  if (!session_.empty()) message["sessionId"] = session_;
  static_cast<void>(write_all(to_browser_.get(), json::serialize(message) + '\0'));  // Its end shows when we read.
}

json::value DevTools::call(const std::string& method, json::object parameters, Deadline deadline) {
  send(method, std::move(parameters));
  awaited_id_ = last_id_;
  answer_ = nullptr;
  if (!listen_until([&] { return !answer_.is_null(); }, deadline))
    throw Refusal(ErrorCode::action_timeout, "the browser did not answer in time");
  if (!value_at(answer_, "/error").is_null()) throw Error(text_at(answer_, "/error/message"));
  return value_at(answer_, "/result");
}

bool DevTools::listen_until(const std::function<bool()>& done, Deadline deadline) {
  for (size_t searched = 0; !done();) {
    const size_t end = unread_.find('\0', searched);
    if (end == std::string::npos) {
      searched = unread_.size();
      if (searched > max_message_bytes) throw Error("the browser's answer is larger than 128 MiB");
      if (Clock::now() < deadline && read_some(from_browser_.get(), unread_, deadline)) continue;
      if (Clock::now() >= deadline) return false;
      ::lseek(complaints_.get(), -std::min<off_t>(stamp_of(complaints_).size, 500), SEEK_END);
      throw Refusal(ErrorCode::browser_failed,
                    "Chromium has stopped: " + printable(trim(read_up_to(complaints_.get(), 500)), 500));
    }
    std::string text = unread_.substr(0, end);
    unread_.erase(0, end + 1);
    searched = 0;
    replace_lone_surrogates(text);
    json::parse_options options;
    options.max_depth = 256;
    json::value message = json::parse(text, {}, options);
    if (value_at(message, "/id") == awaited_id_) {
      answer_ = std::move(message);
    } else if (const std::string method = text_at(message, "/method"); !method.empty()) {
      listener_(method, value_at(message, "/params"));
    }
  }
  return true;
}

}  // namespace postern::browser
