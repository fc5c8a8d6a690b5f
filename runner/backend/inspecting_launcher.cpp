#include "runner/backend/inspecting_launcher.hpp"

namespace postern {

InspectingLauncher::InspectingLauncher(std::unique_ptr<Launcher> runtime, ProxyProcess* proxy,
                                       const ProxySettings& settings, StartHelper start_helper)
    : runtime_(std::move(runtime)),
      proxy_(proxy),
      further_authorities_(
          refusing_as(ErrorCode::bad_request, [&] { return read_certificates(settings.authority_files); })),
      max_head_bytes_(settings.limits.head_bytes),
      start_helper_(std::move(start_helper)) {}

std::shared_ptr<RunInspection> InspectingLauncher::prepare(InspectionScope scope, const RunSpec& spec) const {
  // It starts up while the authority is made.
  std::optional<HelperProcess> helper;
  if (!spec.credentials.empty()) helper.emplace(start_helper_(HelperKind::credentials));
  const auto inspection = std::make_shared<RunInspection>();
  inspection->authority = make_authority(scope, spec.id);
  inspection->scope = std::move(scope);
  inspection->trusted = system_authorities(further_authorities_);
  if (helper)
    inspection->credentials.emplace(std::move(*helper), spec.credentials, inspection->trusted, max_head_bytes_);
  return inspection;
}

std::unique_ptr<Sandbox> InspectingLauncher::build(const RunSpec& spec) {
  if (proxy_ == nullptr && !spec.credentials.empty())
    throw Refusal(ErrorCode::bad_request, "credentials need a proxy, and none was started");
  if (proxy_ == nullptr || spec.sandbox.network == NetworkMode::off) return runtime_->launch(spec);
  InspectionScope scope = proxy_->inspection_scope(spec.allow);
  for (const Credential& credential : spec.credentials) {
    for (const std::string& host : credential.hosts) scope.add(InspectionScope::of(parse_rule(host)));
  }
  if (scope.is_empty() && further_authorities_.empty()) return runtime_->launch(spec);

  RunSpec planned = spec;
  planned.credentials.clear();
  planned.sandbox.authorities = further_authorities_;
  if (scope.is_empty()) return runtime_->launch(planned);
  planned.inspection = prepare(std::move(scope), spec);
  planned.sandbox.authorities.push_back(planned.inspection->authority.chain.at(0));
  if (const std::optional<CredentialProcess>& helper = planned.inspection->credentials) {
    for (const Placeholder& each : helper->placeholders()) planned.sandbox.placeholders[each.name] = each.text;
  }
  return runtime_->launch(planned);
}

}  // namespace postern
