#include "runner/container/docker/description.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/container/common/engine_api.hpp"
#include "runner/inside/protocol/init.hpp"
#include "runner/spec/gvisor.hpp"

namespace postern {
namespace {

namespace json = boost::json;

struct stat status_of(const std::string& path) {
  struct stat status {};
  checked(::lstat(path.c_str(), &status), "inspect", path);
  return status;
}

// Docker maps no owners for one container, so the workload must be the one who may write to the shares.
std::string user_for(const View& view, const EngineFacts& engine) {
  if (::geteuid() != 0 && !engine.maps_users)
    return fmt::format("{}:{}", ::geteuid(), ::getegid() == 0 ? workload_user_under_root : ::getegid());
  for (const View::Mount& mount : view.mounts) {
    if (const struct stat owner = status_of(mount.source); mount.writable && owner.st_uid != 0)
      return fmt::format("{}:{}", owner.st_uid, owner.st_gid == 0 ? workload_user_under_root : owner.st_gid);
  }
  return fmt::format("{0}:{0}", workload_user_under_root);
}

// Not recursive, since Docker would leave the mounts within a read-only one writable.
json::value bind_mount(const std::string& source, const std::string& path, bool writable) {
  return {{"Type", "bind"},
          {"Source", source},
          {"Target", path},
          {"ReadOnly", !writable},
          {"BindOptions", json::object{{"NonRecursive", true}, {"Propagation", "rprivate"}}}};
}

struct ContainerMounts {
  std::map<std::string, json::value> binds;
  json::object tmpfs;

  void add(const View::Mount& mount) {
    binds[mount.path] = bind_mount(mount.source, mount.path, mount.writable);
    for (const Guard& guard : mount.guards) {
      const std::string within = guard.path.empty() ? "" : '/' + guard.path;
      const std::string path = mount.path + within;
      if (guard.kind != Guard::Kind::hidden) {
        binds[path] = bind_mount(mount.source + within, path, guard.kind == Guard::Kind::pinned);
      } else if (S_ISDIR(status_of(mount.source + within).st_mode)) {
        tmpfs[path] = "ro,size=4096,mode=0";
      } else {
        binds[path] = bind_mount("/dev/null", path, false);
      }
    }
  }
};

ContainerMounts plan_mounts(const View& view, const json::value& image, const Limits& limits,
                            std::string_view user) {
  const std::string_view owner = take_until(user, ':');
  ContainerMounts mounts;
  for (const View::Mount& mount : view.mounts) mounts.add(mount);
  // An image's own volumes would be unbounded folders on the host.
  std::vector<std::string> bounded = view.scratch;
  if (view.workspace_is_tmpfs) bounded.emplace_back(sandbox_workspace);
  if (const json::object* volumes = value_at(image, "/Config/Volumes").if_object()) {
    for (const auto& volume : *volumes) {
      std::string path;
      for (const std::string_view name : split(volume.key(), "/")) (path += '/') += name;
      bounded.push_back(path);
    }
  }
  for (const std::string& path : bounded) {
    if (is_within(path, init::own_folder))
      throw Refusal(ErrorCode::bad_request, "the image has a volume in /sandbox, which is the sandbox's own");
    if (!mounts.binds.contains(path) && path != "/dev/shm")
      mounts.tmpfs[path] = fmt::format("rw,exec,nosuid,nodev,uid={},gid={},size={},nr_inodes={}", owner, user,
                                       limits.disk_or_default(), limits.inodes());
  }
  // Root's files in it are all that the engine lets us add to a read-only container. No file of the image's joins
  // them.
  mounts.binds[init::own_folder] = {
      {"Type", "volume"}, {"Target", init::own_folder}, {"VolumeOptions", json::object{{"NoCopy", true}}}};
  return mounts;
}

void add_tar_entry(std::string& archive, const std::string& path, char type, mode_t mode, std::string_view content,
                   const std::string& link = {}) {
  const std::string name = path.substr(std::string_view{init::own_folder}.size() + 1);
  if (name.size() > 99 || link.size() > 99)
    throw Refusal(ErrorCode::bad_request, quote(path) + " or its target is longer than 99 bytes");
  std::string header(512, '\0');
  const auto put = [&](size_t at, const std::string& text) { header.replace(at, text.size(), text); };
  put(0, name);
  put(100, fmt::format("{:07o}", mode));
  put(124, fmt::format("{:011o}", content.size()));
  put(148, std::string(8, ' ') + type + link);
  put(257, "ustar");
  put(263, "00");
  put(148,
      fmt::format("{:06o}", std::accumulate(header.begin(), header.end(), 0U,
                                            [](unsigned sum, char c) { return sum + static_cast<uint8_t>(c); })) +
          '\0');
  archive.append(header).append(content).append((512 - content.size() % 512) % 512, '\0');
}

}  // namespace

json::value describe_container(const RunSpec& spec, const View& view, const json::value& image,
                               const EngineFacts& engine) {
  const std::string runtime = engine.runsc.is_null() ? "" : "runsc";
  const Limits limits = runtime == "runsc" ? with_room_for_gvisor(spec.sandbox).limits : spec.sandbox.limits;
  ContainerMounts mounts = plan_mounts(view, image, limits, user_for(view, engine));
  json::array binds;
  for (auto& entry : mounts.binds) binds.push_back(std::move(entry.second));
  const json::object host{{"Runtime", runtime},
                          {"NetworkMode", "none"},
                          {"IpcMode", "private"},
                          {"CgroupnsMode", "private"},
                          {"ReadonlyRootfs", true},
                          {"Init", false},
                          {"CapDrop", json::array{"ALL"}},
                          {"SecurityOpt", json::array{"no-new-privileges"}},
                          {"Memory", limits.memory_or_default()},
                          {"MemorySwap", limits.memory_or_default()},
                          {"PidsLimit", limits.pids.value_or(Limits::default_pids)},
                          {"NanoCpus", std::llround(limits.cpus.value_or(0) * 1e9)},
                          {"ShmSize", limits.disk_or_default()},
                          {"Tmpfs", std::move(mounts.tmpfs)},
                          {"Mounts", std::move(binds)},
                          {"LogConfig", json::object{{"Type", "none"}}}};
  return json::object{
      {"Image", text_at(image, "/Id")},
      {"Entrypoint", json::array{init::program_path}},
      {"Cmd", json::array{init::docker_argument, spec.sandbox.network == NetworkMode::off ? "off" : "proxy-only"}},
      {"Healthcheck", json::object{{"Test", json::array{"NONE"}}}},  // It would run the image's code unconfined.
      {"User", user_for(view, engine)},
      {"WorkingDir", sandbox_workspace},
      {"Hostname", "sandbox"},
      {"Labels", json::object{{"postern.run", spec.id}}},
      {"OpenStdin", true},
      {"StdinOnce", true},  // So init's input ends with our connection.
      {"AttachStdin", true},
      {"HostConfig", host}};
}

std::string archive_own_folder(const View& view) {
  std::string archive;
  for (const View::File& file : view.files) add_tar_entry(archive, file.path, '0', file.mode, file.bytes());
  for (const View::Link& link : view.links) {
    if (is_within(link.path, init::own_folder)) add_tar_entry(archive, link.path, '2', 0777, {}, link.target);
  }
  return archive.append(1024, '\0');
}

}  // namespace postern
