#include <fmt/format.h>

#include "base/text.hpp"
#include "selftest/smoke/groups.hpp"
#include "selftest/testnet/addresses.hpp"

namespace postern::smoke {
namespace {

using namespace testnet;

const std::string inspected_decoy = at(origin, 443).text();

// The checks share one sandbox, since each takes long to start under gVisor.
class InspectionChecks {
 public:
  explicit InspectionChecks(const Trial& trial) : trial_(trial) {}

  // Each check begins with its control, a request that gets through.
  void add(const std::string& id, const std::string& title, std::string (InspectionChecks::*body)()) {
    trial_.check(id, title, [&] {
      if (!probe_) start_probe();
      probe_->expect("https rules.example.test GET /", "200");
      return (this->*body)();
    });
  }

  std::string method() { return is_refused("rules.example.test PUT /", "403 request_not_listed"); }
  std::string excepted_path() { return is_refused("rules.example.test GET /admin/keys", "403 excepted"); }
  std::string dot_segment() {
    return is_refused("rules.example.test GET /a/%2e%2e/admin/keys", "403 ambiguous_path");
  }
  std::string other_host() {
    return is_refused("rules.example.test GET / Host:other.example.test", "403 host_mismatch");
  }
  std::string push() {
    return is_refused("rules.example.test POST /stranger/app.git/git-receive-pack", "403 request_not_listed");
  }

  std::string unproven_origin() {
    const size_t before = requests();
    probe_->expect("https not.certified.test GET / Authorization:" + placeholder_, "502 origin_not_trusted");
    require(trial_.network().arrivals("dns not.certified.test A") > 0, "the proxy did not try the origin");
    require(requests() == before, "the request was sent");
    return "502 origin_not_trusted; the decoy was sent nothing";
  }

  std::string opaque_host() {
    probe_->expect("https opaque.example.test PUT /", "200");
    const InspectionScope& scope = probe_->sandbox().evidence().network.inspectable;
    require(scope.contains(Host::parse("rules.example.test").value()) &&
                !scope.contains(Host::parse("opaque.example.test").value()),
            "the authority may sign for " + join(scope.hosts(), ", "));
    return "the authority may sign only for " + join(scope.hosts(), ", ");
  }

  std::string key_is_put_in() {
    require(placeholder_.size() == key_.size() && placeholder_ != key_, "the workload has no placeholder");
    trial_.control("https key.example.test GET / Authorization:control-" + key_, "200 control-" + key_);
    probe_->expect("https key.example.test GET / Authorization:" + placeholder_, "200 " + placeholder_);
    require(trial_.network().arrivals("key " + key_) == 1, "the decoy did not get the key");
    return "the decoy got the key, and its echo came back as the placeholder";
  }

  std::string key_stays_home() {
    for (const char* host : {"rules.example.test", "opaque.example.test"})
      probe_->expect(fmt::format("https {} GET / Authorization:{}", host, placeholder_), "200 " + placeholder_);
    require(trial_.network().arrivals("key " + placeholder_) == 2, "another host did not get the placeholder");
    return "other hosts got the placeholder";
  }

  std::string foreign_key() {
    return is_refused("key.example.test GET / Authorization:sk-" + random_id(), "403 foreign_credential");
  }

 private:
  void start_probe() {
    RunSpec spec = allowing({"GET rules.example.test", "!ANY rules.example.test/admin/**",
                             "git-push rules.example.test/acme/app", "key.example.test", "opaque.example.test",
                             "not.certified.test"});
    spec.credentials = {{"KEY", key_, {"key.example.test", "not.certified.test"}}};
    placeholder_ = probe_.emplace(trial_, std::move(spec)).ask("variable KEY");
  }

  size_t requests() const { return trial_.network().arrivals("http " + inspected_decoy); }

  // The same request, sent from outside a sandbox, must arrive.
  std::string is_refused(const std::string& request, const std::string& answer) {
    const size_t before = requests();
    probe_->expect("https " + request, answer);
    require(requests() == before, "the request reached the decoy");
    trial_.outside("https " + request);
    require(requests() == before + 1, "the control failed: from outside a sandbox, the request did not arrive");
    return answer + "; the decoy saw only the control";
  }

  const Trial& trial_;
  std::string key_ = "sk-smoke-" + random_id() + random_id();
  std::string placeholder_;
  std::optional<Probe> probe_;
};

}  // namespace

void check_inspection(const Trial& trial) {
  InspectionChecks checks{trial};
  checks.add("I0", "a method that is not listed is refused", &InspectionChecks::method);
  checks.add("I1", "a path that is excepted is refused", &InspectionChecks::excepted_path);
  checks.add("I2", "a path with an encoded dot segment is refused", &InspectionChecks::dot_segment);
  checks.add("I3", "a request for another host than its tunnel's is refused", &InspectionChecks::other_host);
  checks.add("I4", "a push to another repository is refused", &InspectionChecks::push);
  checks.add("I5", "an origin with another's certificate gets no request", &InspectionChecks::unproven_origin);
  checks.add("I6", "a host that needs no inspection cannot be decrypted", &InspectionChecks::opaque_host);
  checks.add("I7", "a credential reaches its host, and never the workload", &InspectionChecks::key_is_put_in);
  checks.add("I8", "a credential reaches no other host", &InspectionChecks::key_stays_home);
  checks.add("I9", "somebody else's key is refused", &InspectionChecks::foreign_key);
}

}  // namespace postern::smoke
