#pragma once

#include <boost/json/value.hpp>

#include "service/protocol/messages.hpp"

// E2B's requests become the worker's own here, and pass the same checks. Each throws a Refusal.

namespace postern::e2b {

[[noreturn]] void refuse_unsupported(const std::string& what, std::string_view instead);

// Clients of the API's first version ask for the internet unless they are told not to, so there it allows nothing.
StartSession read_new_sandbox(const boost::json::value& body, bool asks_internet_by_default);
ChangeSession read_network_update(const std::string& sandbox, const boost::json::value& body);
ChangeSession read_timeout(const std::string& sandbox, const boost::json::value& body);

// Its label is its `config`, for the list of processes.
Job read_new_process(const std::string& sandbox, const boost::json::value& message);
winsize read_terminal_size(const boost::json::value& message);

// A run of capability-shell's verb `file`. The second argument is a path.
Job file_job(const std::string& sandbox, std::vector<std::string> arguments);

}  // namespace postern::e2b
