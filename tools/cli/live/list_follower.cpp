#include "tools/cli/live/list_follower.hpp"

#include <algorithm>

#include "base/failure_text.hpp"
#include "tools/cli/options/command.hpp"

namespace postern {
namespace {

void follow(const ListFiles& files, ListWatcher::Recipe recipe, LiveRules& rules, const Fd& stop) {
  const auto goes_on = [&] { return !wait_readable(stop.get(), Clock::now() + Reloader::poll_interval); };
  while (!files.has_any_changed()) {
    if (!goes_on()) return;
  }
  WriterWatch writers;
  ListWatcher watcher{std::move(recipe), writers};
  do {
    writers.catch_up();
    if (const std::optional<LoadedList> loaded = watcher.poll(Clock::now())) {
      rules.replace_lists(loaded->list);
      if (!loaded->list)
        say("allowlist_error: " + loaded->error + "; every request is refused until that is mended");
    }
  } while (goes_on());
}

}  // namespace

std::string ListFiles::read_at_start(const std::string& path) {
  const std::optional<FileStamp> stamp = stamp_of(path);
  const bool is_followed = !is_within_reach_(path) && (!stamp || stamp->regular);
  if (is_followed) followed_[path] = stamp;
  std::string bytes = read_file(path, ListReader::max_file_bytes);
  if (!is_followed) fixed_[path] = bytes;
  return bytes;
}

std::optional<std::string> ListFiles::read_fixed(const std::string& path) const {
  if (const auto fixed = fixed_.find(path); fixed != fixed_.end()) return fixed->second;
  if (is_within_reach_(path))
    throw Error(path + " is within the workload's reach, so it is read only when a run starts");
  return std::nullopt;
}

std::string ListFiles::read_later(const std::string& path) const {
  std::optional<std::string> fixed = read_fixed(path);
  return fixed ? std::move(*fixed) : read_file(path, ListReader::max_file_bytes);
}

bool ListFiles::has_any_changed() const {
  return std::ranges::any_of(followed_, [](const auto& file) { return stamp_of(file.first) != file.second; });
}

ListFollower::ListFollower(const ListFiles& files, const ListSources& sources, const ProxySettings& settings,
                           LiveRules& rules)
    : thread_([&, this] {
        try {
          follow(files,
                 {sources.files, sources.rules, settings.lists, settings.tiers, false, sources.written_rules,
                  std::bind_front(&ListFiles::read_fixed, &files)},
                 rules, stop_.read);
        } catch (const std::exception& error) {
          // A list that has been narrowed must not stay in force as it was.
          if (is_any_readable({stop_.read.get()})) return;
          say(std::string("the lists cannot be reloaded, so the run loses its network: ") + failure_text(error));
          rules.end_network();
        }
      }) {}

ListFollower::~ListFollower() {
  static_cast<void>(write_all(stop_.write.get(), "."));
  thread_.join();
}

}  // namespace postern
