#pragma once

#include "service/protocol/messages.hpp"
#include "service/supervisor/settings.hpp"

namespace postern {

// The run that carries out a job, but for its named workspace. Throws a Refusal if the job asks for a
// program that the operator does not offer, or for more than a ceiling.
RunSpec plan_run(const Job& job, const SupervisorSettings& settings);

// The same for a session, whose sandbox has what any capability needs. Its time limit is the ceiling.
RunSpec plan_session(const StartSession& request, const SupervisorSettings& settings);

Limits plan_limits(const Limits& asked, const Limits& ceilings);

// Adds Chromium and its adapter, and makes the adapter the command. Throws if Chromium is missing.
void plan_browser(RunSpec& spec, const HostSettings& host);

// For a job on a named workspace that has no quota: an upload then keeps to the disk limit by itself.
void plan_without_quota(RunSpec& spec, const Job& job);

}  // namespace postern
