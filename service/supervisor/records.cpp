#include "service/supervisor/records.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "service/supervisor/job_digest.hpp"

// A file is named for its run. It has the lines "postern-record 1" and the job's digest, and once the run
// has ended, its capability, its result, whether its output was cut, and any helper's verdict.

namespace postern {
namespace {

constexpr std::string_view record_header = "postern-record 1";
constexpr size_t max_record_bytes = size_t{64} << 20;

}  // namespace

size_t Records::Kept::memory_bytes() const {
  return record->result.size() + record->output.size() + record->errors.size() + log->memory_bytes() + 1024;
}

Records::Records(std::string folder, std::chrono::milliseconds keep_time, size_t log_bytes)
    : folder_(std::move(folder)), keep_time_(keep_time), log_bytes_(log_bytes) {
  make_folder(folder_, 0700);
}

Records::Entry::Entry(Records& records, const Job& job, std::string digest)
    : records_(records),
      id_(job.id),
      capability_(job.capability),
      digest_(std::move(digest)),
      is_durable_(job.id_is_callers || job.delivery == Job::Delivery::detached || job.is_service()),
      cancel_(make_event()),
      session_(job.session),
      label_(job.label),
      inbox_(job),
      log_(std::make_shared<OutputLog>(records.log_bytes_)) {}

Records::Entry::~Entry() {
  if (is_finished_) return;
  const std::lock_guard lock{records_.mutex_};
  if (is_durable_ && !is_running_) ::unlink((records_.folder_ + '/' + id_).c_str());
  records_.live_.erase(id_);
  log_->close();
  records_.ended_.notify_all();
}

void Records::Entry::set_running() {
  const std::lock_guard lock{records_.mutex_};
  is_running_ = true;
}

void Records::Entry::finish(std::shared_ptr<const Record> record) {
  try {
    if (is_durable_ && is_running_) records_.write_file(*this, record.get());
    if (is_durable_ && !is_running_) ::unlink((records_.folder_ + '/' + id_).c_str());
  } catch (const Error&) {
    // The id stays on disk, and the result in memory.
  }
  const std::lock_guard lock{records_.mutex_};
  const Kept kept{digest_, std::move(record), Clock::now() + records_.keep_time_, is_running_, session_, log_};
  records_.bytes_ += kept.memory_bytes();
  records_.kept_[id_] = kept;
  log_->close();
  records_.oldest_first_.push_back(id_);
  records_.make_room();
  records_.live_.erase(id_);
  is_finished_ = true;
  records_.ended_.notify_all();
}

void Records::write_file(const Entry& entry, const Record* record) const {
  const std::string draft = folder_ + "/." + entry.id_;
  const Fd file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  std::vector<std::string> lines{std::string(record_header), entry.digest_};
  if (record != nullptr) {
    const Record lasting = record->without_output();
    lines.insert(lines.end(), {token(lasting.capability), std::string(trim(lasting.result)),
                               record->output_cut ? "cut" : "whole", lasting.errors});
  }
  const std::string text = join(lines, "\n");
  if (!write_all(file.get(), text) || ::fsync(file.get()) != 0) throw_errno("write", draft);
  checked(::rename(draft.c_str(), (folder_ + '/' + entry.id_).c_str()), "write", draft);
  if (record == nullptr) ::fsync(open_file(folder_, O_RDONLY | O_DIRECTORY).get());
}

std::optional<KnownRun> Records::look_up(const std::string& id, const std::string* digest) const {
  const auto require_same = [&](std::string_view known) {
    if (digest != nullptr && *digest != known)
      throw Refusal(ErrorCode::id_conflict, "id: " + quote(id) + " belongs to another request");
  };
  if (!is_identifier(id)) throw Refusal(ErrorCode::bad_request, "id: " + quote(id) + " is not a run id");
  if (const auto live = live_.find(id); live != live_.end()) {
    require_same(live->second->digest_);
    return RunState{live->second->capability_, live->second->is_running_};
  }
  if (const auto kept = kept_.find(id); kept != kept_.end()) {
    require_same(kept->second.digest);
    return kept->second.record;
  }
  if (!exists(folder_ + '/' + id)) return std::nullopt;
  const std::string text = read_file(folder_ + '/' + id, max_record_bytes);
  const std::vector<std::string_view> lines = split(text, "\n");
  if (lines.size() < 5 || lines[0] != record_header) {
    throw Refusal(ErrorCode::run_lost,
                  "the supervisor stopped during the run " + quote(id) + ", which is dead and is not run again");
  }
  require_same(lines[1]);
  const Record stored{parse_capability(lines[2]),
                      std::string(lines[3]),
                      {},
                      std::string(lines.size() > 5 ? lines[5] : ""),
                      lines[4] == "cut"};
  return std::make_shared<const Record>(stored);
}

std::unique_ptr<Records::Entry> Records::claim(const Job& job, KnownRun& known) {
  std::string digest = digest_of(job);
  std::unique_lock lock{mutex_};
  if (const auto kept = kept_.find(job.id); kept != kept_.end() && !kept->second.has_run) drop(job.id);
  if (std::optional<KnownRun> answer = look_up(job.id, &digest)) {
    known = std::move(*answer);
    return nullptr;
  }
  auto entry = std::make_unique<Entry>(*this, job, std::move(digest));
  live_[job.id] = entry.get();
  lock.unlock();
  if (entry->is_durable_) write_file(*entry, nullptr);
  return entry;
}

KnownRun Records::find(const std::string& id) {
  const std::lock_guard lock{mutex_};
  std::optional<KnownRun> answer = look_up(id, nullptr);
  if (!answer) throw Refusal(ErrorCode::not_found, "id: no run " + quote(id) + " is known");
  return std::move(*answer);
}

KnownRun Records::cancel(const std::string& id) {
  std::unique_lock lock{mutex_};
  if (const auto live = live_.find(id); live != live_.end()) ::eventfd_write(live->second->cancel_fd(), 1);
  ended_.wait_for(lock, std::chrono::seconds{45}, [&] { return !live_.contains(id); });
  lock.unlock();
  return find(id);
}

OutputBatch Records::read_output(const ReadOutput& request) {
  std::unique_lock lock{mutex_};
  std::shared_ptr<OutputLog> log;
  if (const auto live = live_.find(request.id); live != live_.end()) log = live->second->log_;
  if (const auto kept = kept_.find(request.id); kept != kept_.end()) log = kept->second.log;
  lock.unlock();
  if (log) return log->read(request.from);
  find(request.id);
  return {.offset = request.from, .end = request.from, .has_ended = true, .is_unknown = true};
}

Fd Records::control(const ControlRun& request) {
  const std::lock_guard lock{mutex_};
  const auto live = live_.find(request.id);
  if (live == live_.end() || !starts_program(live->second->capability_))
    throw Refusal(ErrorCode::not_found, "id: no program " + quote(request.id) + " is running");
  return live->second->inbox_.post(request.control);
}

RunList Records::list(const ListRuns& request) {
  RunList list;
  const auto add_page_of = [&](const auto& runs, const auto& summarize) {
    const size_t full = list.runs.size() + request.page.limit + 1;
    for (auto next = runs.upper_bound(request.page.after); next != runs.end() && list.runs.size() < full; ++next) {
      RunSummary run = summarize(next->first, next->second);
      if (!moves_files(run.capability) && (run.capability == Capability::service) == request.of_services &&
          (request.session.empty() || run.session == request.session) && run.label.empty() != request.is_by_label)
        list.runs.push_back(std::move(run));
    }
  };
  const std::lock_guard lock{mutex_};
  add_page_of(live_, [&](const std::string& id, const Entry* run) {
    return RunSummary{id, run->capability_, run->session_, run->is_running_ ? RunStage::running : RunStage::queued,
                      request.is_by_label ? run->label_ : ""};
  });
  if (!request.is_by_label) {
    add_page_of(kept_, [](const std::string& id, const Kept& run) {
      return RunSummary{id, run.record->capability, run.session};
    });
  }
  std::ranges::sort(list.runs, {}, &RunSummary::id);
  list.has_more = list.runs.size() > request.page.limit;
  if (list.has_more) list.runs.resize(request.page.limit);
  return list;
}

void Records::make_room() {
  for (auto id = oldest_first_.begin(); bytes_ > max_bytes_in_memory && id != oldest_first_.end(); ++id) {
    Kept& kept = kept_.at(*id);
    bytes_ -= kept.memory_bytes();
    if (kept.record->has_output) kept.record = std::make_shared<Record>(kept.record->without_output());
    kept.log->forget();
    bytes_ += kept.memory_bytes();
  }
  while (bytes_ > max_bytes_in_memory) drop(std::string(oldest_first_.front()));
}

void Records::drop(const std::string& id) {
  bytes_ -= kept_.at(id).memory_bytes();
  kept_.erase(id);
  oldest_first_.erase(std::ranges::find(oldest_first_, id));
}

void Records::forget_old() {
  const auto too_old = std::chrono::system_clock::now() - keep_time_;
  for (const std::string& name : list_folder(folder_)) {
    const std::string path = folder_ + '/' + name;
    const std::lock_guard lock{mutex_};
    if (const auto stamp = stamp_of(path); stamp && stamp->modified < too_old && !live_.contains(name))
      ::unlink(path.c_str());
  }
  const std::lock_guard lock{mutex_};
  while (!oldest_first_.empty() && kept_.at(oldest_first_.front()).expires <= Clock::now())
    drop(std::string(oldest_first_.front()));
}

}  // namespace postern
