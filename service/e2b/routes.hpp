#pragma once

#include "service/e2b/connect.hpp"

// Each responds, or throws a Refusal. The call's name is the sandbox's id.

namespace postern::e2b {

// What lets a client into one sandbox, and into no other.
std::string access_token(const std::string& workers_token, const std::string& sandbox);

Awaitable<void> create_sandbox(const Call& call, const std::string& token, bool asks_internet_by_default);
Awaitable<void> connect_to_sandbox(const Call& call, const std::string& token);
Awaitable<void> list_sandboxes(const Call& call);
Awaitable<void> get_sandbox(const Call& call);
Awaitable<void> kill_sandbox(const Call& call);
Awaitable<void> set_timeout(const Call& call);
Awaitable<void> set_network(const Call& call);
Awaitable<void> check_health(const Call& call);

Awaitable<void> read_file(const Call& call);
Awaitable<void> write_files(const Call& call);

// `method` is the last part of the path, such as "Start".
Awaitable<void> serve_process(Rpc& rpc, std::string_view method);
Awaitable<void> serve_filesystem(Rpc& rpc, std::string_view method);

}  // namespace postern::e2b
