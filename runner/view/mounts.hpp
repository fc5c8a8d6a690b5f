#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <string>

#include "base/fd.hpp"

// Mounts by descriptor. No path given here is resolved through a symbolic link, so nothing that a
// workload left in a folder can steer where a mount lands.

namespace postern {

// Moves this process into a mount namespace of its own, from which no mount spreads.
void enter_private_mount_namespace();

// `path` beneath `folder`, or `folder` itself for "", by default for use as a mount's source or target.
Fd open_beneath(const Fd& folder, const std::string& path, int flags = O_PATH);

// The path under /proc by which a descriptor's file can be opened or watched.
std::string path_of_descriptor(const Fd& file);

// A copy of the mounts at and beneath `source`, attached nowhere, without devices and setuid.
Fd clone_mounts(const Fd& source, bool writable);

// The same for one device, which can be opened through it.
Fd clone_device(const Fd& device);

// A set of pseudo-terminals of its own, attached nowhere.
Fd make_devpts();

// A read-only overlay in which `above` hides `beneath`, attached nowhere.
Fd merge_folders(const Fd& above, const Fd& beneath);

// A tmpfs that is attached nowhere.
Fd make_tmpfs(uint64_t bytes, uint64_t inodes);

// An overlay of the folder `lower` with `layer`, which has the sub-folders "upper" and "work". It is attached
// nowhere.
Fd make_overlay(const Fd& lower, const Fd& layer, bool writable);

void attach_mount(const Fd& mount, const Fd& target);
void make_read_only(const Fd& mount);  // That one mount, not those beneath it.

// From now on, what is mounted at or beneath `mounts` also appears in the copies that a runtime makes of them.
void pass_on_later_mounts(const Fd& mounts);

// Nothing that is mounted on a copy goes back to its source.
void make_private(const Fd& mounts);

// Takes nosuid and nodev from that one mount.
void lift_restrictions(const Fd& mount);

// Shows the files of `owner` and `group` as those of `stand_in`, and the reverse. It takes real root.
void swap_owner(const Fd& mounts, uid_t owner, gid_t group, uid_t stand_in);

}  // namespace postern
