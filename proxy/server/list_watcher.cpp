#include "proxy/server/list_watcher.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/failure_text.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

// No file has this stamp, so it makes every poll try again.
constexpr FileStamp never_matches{};

struct BeingWritten {
  std::string path;
};

template <typename Stamps>
bool any_changed(const Stamps& stamps) {
  return std::ranges::any_of(stamps, [](const auto& file) { return stamp_of(file.first) != file.second; });
}

template <typename Stamps>
bool any_vanished(const Stamps& stamps) {
  return std::ranges::any_of(stamps, [](const auto& file) { return file.second && !exists(file.first); });
}

}  // namespace

std::string ListWatcher::read(const std::string& path, Stamps& stamps) {
  if (auto fixed = recipe_.read_fixed ? recipe_.read_fixed(path) : std::nullopt) return std::move(*fixed);
  if (const auto piped = piped_.find(path); piped != piped_.end()) return piped->second;
  const auto stamp = stamp_of(path);
  if (is_first_ && recipe_.may_read_pipes && stamp && !stamp->regular) {
    return piped_[path] = read_file(path, ListReader::max_file_bytes);
  }
  stamps[path] = stamp ? std::optional{never_matches} : std::nullopt;  // In case reading fails.
  auto version = writers_.read_if_settled(path, ListReader::max_file_bytes);
  if (const auto settled = settled_.find(path); !version && settled != settled_.end()) {
    busy_ = path;
    version = settled->second;
  }
  if (!version) throw BeingWritten{path};
  stamps[path] = version->stamp;
  // A copy serves only while another file changes: a second list, or a preset.
  const bool may_have_others = recipe_.files.size() > 1 || stamps.size() > 1 || !recipe_.written_rules.empty() ||
                               version->bytes.find('@') != std::string::npos ||
                               join(recipe_.rules, "").find('@') != std::string::npos;
  if (stamps_.size() > 1 || (is_first_ && may_have_others)) settled_[path] = *version;
  return std::move(version->bytes);
}

LoadedList ListWatcher::load(Stamps& stamps) {
  try {
    ListReader reader{recipe_.settings, recipe_.tiers, [&](const std::string& path) { return read(path, stamps); }};
    for (const std::string& path : recipe_.files) reader.add_file(path);
    for (const WrittenRule& rule : recipe_.written_rules) reader.add_written(rule);
    reader.add_rules(recipe_.rules, "--allow");
    return {reader.finish(), {}, reader.warnings()};
  } catch (const SystemError& error) {
    const bool may_have_moved = error.number() == EACCES && !is_first_;
    return {nullptr,
            error.what() + std::string(may_have_moved ? "; check its mode, or restart if it has moved" : "")};
  } catch (const std::bad_alloc& error) {
    for (const std::string& path : recipe_.files) stamps[path] = never_matches;
    return {nullptr, failure_text(error)};
  } catch (const std::exception& error) {
    return {nullptr, error.what()};
  }
}

std::optional<LoadedList> ListWatcher::poll(Deadline now) {
  if (!forced_ && !any_changed(stamps_)) {
    changed_since_.reset();
    return std::nullopt;
  }
  if (!changed_since_) changed_since_ = now;
  const bool patient = now - *changed_since_ < missing_file_timeout;
  if (patient && any_vanished(stamps_)) return std::nullopt;

  LoadedList loaded;
  try {
    Stamps stamps;
    busy_.clear();
    loaded = load(stamps);
    std::erase_if(settled_, [&](const auto& file) { return stamps.size() == 1 || !stamps.contains(file.first); });
    if (!busy_.empty() && stamps == stamps_) throw BeingWritten{busy_};
    // Files that change together, as a ConfigMap's do, are loaded together. And a file that vanished
    // just now gets the same patience as one that was gone before we began.
    if (patient && !is_first_ && (stamps.size() > 1 || !loaded.list) &&
        (any_changed(stamps) || any_vanished(stamps_))) {
      return std::nullopt;
    }
    stamps_ = std::move(stamps);
    changed_since_.reset();
  } catch (const BeingWritten& busy) {
    if (now - *changed_since_ < writer_timeout) return std::nullopt;
    loaded.error = fmt::format("a writer has held {} open for over {} s; close it, or replace the file by a rename",
                               busy.path, writer_timeout.count());
  }
  const bool is_news = loaded.list || forced_ || loaded.error != last_error_;
  last_error_ = loaded.error;
  forced_ = false;
  is_first_ = false;
  return is_news ? std::optional{std::move(loaded)} : std::nullopt;
}

}  // namespace postern
