#include "tools/cli/run/live_run.hpp"

#include <fmt/format.h>

namespace postern {

LiveRun::LiveRun(RunOptions& options) : options_(options), ports_(options.published_ports) {
  validate(options.spec);
  try {
    socket_.emplace(options.spec.id);
    options.spec.is_watchable = true;
  } catch (const Error& error) {
    if (options.asks) throw Error(std::string("nobody could answer --ask: ") + error.what());
    if (options.project)
      remark(std::string("warning: `postern ps`, `allow` and `exec` cannot reach this run: ") + error.what());
  }
}

std::unique_ptr<LiveRun::Serving> LiveRun::serve(Sandbox& sandbox, ProxyProcess* proxy,
                                                 std::shared_ptr<const Allowlist> lists, const ListFiles& files) {
  const RunSpec& spec = options_.spec;
  auto serving = std::make_unique<Serving>();
  if (proxy != nullptr) {
    serving->rules.emplace(spec, *proxy, sandbox, options_.proxy, std::move(lists),
                           std::bind_front(&ListFiles::read_later, &files));
    if (files.has_any_to_follow()) serving->lists.emplace(files, options_.sources, options_.proxy, *serving->rules);
  }
  if (socket_) serving->control.emplace(*socket_, spec, sandbox, serving->rules ? &*serving->rules : nullptr);
  serving->ports = ports_.lead_to(sandbox);

  if (options_.asks) {
    remark(fmt::format("run {0}: in another terminal, `postern watch {0}` answers for hosts that are not listed",
                       spec.id));
  } else if (socket_ && proxy != nullptr && options_.project && spec.process.stdio.terminal) {
    remark(
        fmt::format("run {0}: in another terminal, `postern allow {0} HOST` lets it reach another host", spec.id));
  }
  return serving;
}

}  // namespace postern
