#include "runner/container/engine.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

int tidy_up_after(const Channel& parent, ContainerEngine& engine) {
  std::set<std::string> left;
  while (const std::optional<Message> news = parent.receive(no_deadline)) {
    if (news->is("made")) left.insert(news->word(1));
    if (news->is("gone")) left.erase(news->word(1));
  }
  for (const std::string& name : left) {
    try {
      engine.remove(name, false);
    } catch (const Error& error) {
      static_cast<void>(
          write_all(STDERR_FILENO, "postern: " + name + " is left behind: " + printable(error.what()) + '\n'));
    }
  }
  return 0;
}

}  // namespace

Janitor::Janitor(ContainerEngine& engine) : engine_(engine) {
  std::pair<Channel, Channel> ends = Channel::make_pair();
  process_ = Child::fork([&] {
    ::setsid();
    const int null = open_file("/dev/null", O_RDWR).release();
    keep_only_descriptors({null, null, STDERR_FILENO, ends.second.fd()});
    return tidy_up_after(Channel{Fd{3}}, engine);
  });
  channel_ = std::move(ends.first);
}

Janitor::~Janitor() {
  channel_.close();
  try {
    process_.wait(Clock::now() + std::chrono::minutes{2});
  } catch (const Error&) {
    // Then it is killed without waiting.
  }
}

bool Janitor::tell(const char* news, const std::string& name) {
  const std::lock_guard turn{turn_};
  return channel_.send({news, name});
}

OwnedContainer::OwnedContainer(Janitor& janitor) : janitor_(&janitor), name_("postern-" + random_id()) {
  if (!janitor.tell("made", name_)) throw Error("the process that removes containers after a crash has stopped");
}

OwnedContainer::~OwnedContainer() {
  try {
    remove(false);
  } catch (const std::exception&) {
    // It is the janitor's now.
  }
}

void OwnedContainer::remove(bool may_be_running) {
  Janitor* janitor = std::exchange(janitor_, nullptr);
  if (janitor == nullptr) return;
  janitor->engine().remove(name_, may_be_running);
  janitor->tell("gone", name_);
}

}  // namespace postern
