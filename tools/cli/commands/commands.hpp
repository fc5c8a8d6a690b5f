#pragma once

#include "tools/cli/options/command.hpp"

// Each takes the arguments after its name, and returns the exit status or throws.

namespace postern {

int run_command(const Arguments& arguments);
int serve_command(const Arguments& arguments);
int mcp_command(const Arguments& arguments);
int init_command(const Arguments& arguments);
int trust_command(const Arguments& arguments);
int home_command(const Arguments& arguments);
int ps_command(const Arguments& arguments);
int allow_command(const Arguments& arguments);
int deny_command(const Arguments& arguments);
int watch_command(const Arguments& arguments);
int exec_command(const Arguments& arguments);
int diff_command(const Arguments& arguments);
int apply_command(const Arguments& arguments);
int discard_command(const Arguments& arguments);
int verify_command(const Arguments& arguments);
int proxy_command(const Arguments& arguments);
int check_command(const Arguments& arguments);
int report_command(const Arguments& arguments);
int grant_command(const Arguments& arguments);
int supervisor_command(const Arguments& arguments);
int worker_command(const Arguments& arguments);
int router_command(const Arguments& arguments);
int gate_command(const Arguments& arguments);
int smoke_command(const Arguments& arguments);
int doctor_command(const Arguments& arguments);
int testnet_command(const Arguments& arguments);
int helper_command(const Arguments& arguments);
int door_command(const Arguments& arguments);
int fence_command(const Arguments& arguments);
int prove_command(const Arguments& arguments);
int probe_command(const Arguments& arguments);

}  // namespace postern
