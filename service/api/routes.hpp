#pragma once

#include "service/api/call.hpp"

// The routes of conf/openapi.json. Each responds, or throws a Refusal.

namespace postern {

Awaitable<void> get_health(const Call& call);
Awaitable<void> get_metrics(const Call& call);
Awaitable<void> post_run(const Call& call);
Awaitable<void> get_run(const Call& call);
Awaitable<void> delete_run(const Call& call);
Awaitable<void> get_output(const Call& call);
Awaitable<void> attach_to_run(const Call& call);

Awaitable<void> post_session(const Call& call);
Awaitable<void> get_session(const Call& call);
Awaitable<void> patch_session(const Call& call);
Awaitable<void> delete_session(const Call& call);
Awaitable<void> post_port(const Call& call);

Awaitable<void> post_service(const Call& call);
Awaitable<void> get_service(const Call& call);
Awaitable<void> delete_service(const Call& call);

Awaitable<void> put_file(const Call& call);
Awaitable<void> get_file(const Call& call);
Awaitable<void> delete_file(const Call& call);
Awaitable<void> delete_workspace(const Call& call);

Awaitable<void> list_runs(const Call& call);
Awaitable<void> list_services(const Call& call);
Awaitable<void> list_sessions(const Call& call);
Awaitable<void> list_workspaces(const Call& call);

}  // namespace postern
