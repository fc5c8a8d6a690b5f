#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "service/supervisor/answer.hpp"
#include "service/supervisor/output_log.hpp"
#include "service/supervisor/run_inbox.hpp"

namespace postern {

// Every run id that is known, and what became of it. Any thread may call this.
//
// Output is kept only in memory, since it may hold secrets. The id and the result of a run that the caller
// named or detached are also on disk, so that not even a crash lets it run twice.
class Records {
 public:
  static constexpr size_t max_bytes_in_memory = size_t{256} << 20;  // The oldest output goes first, then results.

  // A run's hold on its id. If it goes without a result, the run never began, and the id is free again.
  class Entry {
   public:
    Entry(Records& records, const Job& job, std::string digest);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    int cancel_fd() const { return cancel_.get(); }  // Turns readable on cancel.
    RunInbox& inbox() { return inbox_; }
    OutputLog& log() { return *log_; }
    void set_running();
    void finish(std::shared_ptr<const Record> record);  // If the run never began, its id may be posted again.

   private:
    friend class Records;
    Records& records_;
    std::string id_;
    Capability capability_;
    std::string digest_;
    bool is_durable_;
    bool is_running_ = false;
    bool is_finished_ = false;
    Fd cancel_;
    std::string session_;
    std::string label_;
    RunInbox inbox_;
    std::shared_ptr<OutputLog> log_;
  };

  Records(std::string folder, std::chrono::milliseconds keep_time, size_t log_bytes);

  // Null, with `known` filled in, if the id is known. Throws a Refusal if it is known for another job.
  std::unique_ptr<Entry> claim(const Job& job, KnownRun& known);

  // These throw a Refusal if the id is not known. cancel waits for the run to end.
  KnownRun find(const std::string& id);
  KnownRun cancel(const std::string& id);
  OutputBatch read_output(const ReadOutput& request);
  Fd control(const ControlRun& request);  // As RunInbox::post. Also throws if the run has ended.

  // Of the runs since the supervisor started.
  RunList list(const ListRuns& request);

  void forget_old();

 private:
  struct Kept {
    std::string digest;
    std::shared_ptr<const Record> record;
    Deadline expires;
    bool has_run = false;
    std::string session{};
    std::shared_ptr<OutputLog> log{};

    size_t memory_bytes() const;
  };

  std::optional<KnownRun> look_up(const std::string& id, const std::string* digest) const;
  void write_file(const Entry& entry, const Record* record) const;
  void make_room();
  void drop(const std::string& id);

  std::string folder_;
  std::chrono::milliseconds keep_time_;
  size_t log_bytes_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::map<std::string, Entry*> live_;
  std::map<std::string, Kept> kept_;
  std::deque<std::string> oldest_first_;
  size_t bytes_ = 0;
};

}  // namespace postern
