#pragma once

// Where sandbox-init is found, and how it is started.

namespace postern::init {

inline constexpr int channel_fd = 3;
inline constexpr const char* oci_argument = "--oci";

inline constexpr const char* docker_argument = "--docker";  // And then "proxy-only" or "off".
inline constexpr const char* pod_argument = "--pod";
inline constexpr unsigned short container_proxy_port = 3128;  // On loopback.

inline constexpr unsigned workload_user = 1000;  // As the workload sees itself, and its group.

inline constexpr const char* own_folder = "/sandbox";
inline constexpr const char* program_path = "/sandbox/init";

// In an image, a link of this name to init starts Postern itself, from the copy in that folder with its libraries.
inline constexpr const char* postern_link = "/sandbox/bin/postern";
inline constexpr const char* postern_folder = "/sandbox/postern";

// See rename_broker.hpp. Under gVisor, the file exists if the sandbox has a copy-on-write layer.
inline constexpr const char* move_argument = "--move-into-layer";
inline constexpr const char* has_layers_path = "/sandbox/has-layers";

// Readable by its mode and its mount. Only Landlock prevents that.
inline constexpr const char* canary_path = "/sandbox/canary";
inline constexpr const char* canary_text = "Landlock is not in force.\n";

}  // namespace postern::init
