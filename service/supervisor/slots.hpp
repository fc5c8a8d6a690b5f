#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <set>
#include <string>

#include "base/fd.hpp"

namespace postern {

// Lets a stated number of runs go on at once, and a stated number wait, first come first served.
//
// A ticket may have an owner. No owner gets more than its share of the slots, or half of the queue.
class Slots {
 public:
  Slots(size_t running, size_t waiting, size_t owners_share = 0)
      : most_running_(running), most_waiting_(waiting), owners_share_(owners_share) {}

  // A place in the queue, and in time a slot.
  class Ticket {
   public:
    explicit Ticket(Slots& slots, std::string owner = {});  // Throws a Refusal if the queue is full.
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    bool wait_for_slot(Deadline deadline);

   private:
    friend class Slots;
    Slots& slots_;
    std::string owner_;
    bool has_slot_ = false;
  };

  struct Use {
    size_t running, max_running, queued, max_queued;
  };
  Use use();

 private:
  void hand_out();
  bool has_slot_for(const std::string& owner) const;

  size_t most_running_;
  size_t most_waiting_;
  size_t owners_share_;
  std::mutex mutex_;
  std::condition_variable handed_out_;
  std::multiset<std::string> running_;  // Their owners.
  std::list<Ticket*> waiting_;
};

}  // namespace postern
