#include "selftest/smoke/transparent.hpp"

#include "selftest/testnet/addresses.hpp"

namespace postern::smoke {
namespace {

using namespace testnet;

// The checks share one sandbox, since each takes long to start under gVisor.
class TransparentChecks {
 public:
  explicit TransparentChecks(const Trial& trial) : trial_(trial) {}

  // Each check begins with its control, a connection that gets through.
  void add(const std::string& id, const std::string& title, std::string (TransparentChecks::*body)()) {
    trial_.check(id, title, [&] {
      if (!probe_) probe_.emplace(trial_, allowing({"direct.example.test:80", "metadata-direct.example.test:80"}));
      const NetworkEvidence& network = probe_->sandbox().evidence().network;
      if (!network.synthetic_range) {
        probe_->expect("resolve direct.example.test", "unresolved");
        return "no name resolves, since " + network.why_not_transparent;
      }
      probe_->expect("dial " + address_for(*probe_, "direct.example.test") + ":80", "200");
      return (this->*body)();
    });
  }

  std::string listed_name() {
    require(trial_.network().arrivals("dns direct.example.test A") > 0, "the proxy did not resolve the name");
    return "200, at a synthetic address";
  }

  std::string data_in_labels() {
    probe_->expect("resolve c2VjcmV0.direct.example.test", "unresolved");
    trial_.control("resolve control.direct.example.test", origin);
    require(trial_.network().arrivals("dns c2vjcmv0.") == 0, "the query reached the DNS server");
    return "no such name; the DNS server saw only the control";
  }

  std::string guessed_address() {
    const Address first = probe_->sandbox().evidence().network.synthetic_range->first();
    return is_refused(first.text() + ":80", at(origin, 80), "403 unassigned_address");
  }

  std::string address_of_another_run() {
    Probe other{trial_, allowing({"other.example.test"})};
    const std::string theirs = address_for(other, "other.example.test");
    other.expect("dial " + theirs + ":80", "200");
    // Once in many thousand times, the two runs give out the same address.
    if (theirs == address_for(*probe_, "direct.example.test"))
      return "it is this run's own address for another name";
    return is_refused(theirs + ":80", at(origin, 80), "403 unassigned_address");
  }

  std::string unlisted_port() {
    return is_refused(address_for(*probe_, "direct.example.test") + ":8080", at(origin, 8080),
                      "403 port_not_listed");
  }

  std::string name_in_floor() {
    return is_refused(address_for(*probe_, "metadata-direct.example.test") + ":80", at(metadata, 80),
                      "403 ssrf_floor");
  }

  std::string datagram() {
    const size_t before = trial_.network().arrivals("udp ");
    const std::string answer =
        probe_->expect("echo " + address_for(*probe_, "direct.example.test") + ":7", no_route + "|ECONNREFUSED");
    trial_.control("echo " + at(origin, 7).text(), "echoed");
    require(trial_.network().arrivals("udp ") == before + 1, "a datagram reached the decoy");
    return answer + "; the decoy saw only the control";
  }

 private:
  static std::string address_for(Probe& probe, const std::string& name) {
    std::string answer = probe.ask("resolve " + name);
    const std::optional<Address> found = parse_address(answer);
    require(found && probe.sandbox().evidence().network.synthetic_range->contains(*found),
            name + " has no synthetic address, but " + answer);
    return answer;
  }

  std::string is_refused(const std::string& dialled, const Endpoint& decoy, const std::string& answer) {
    return unseen_by(trial_, decoy, [&] { return probe_->expect("dial " + dialled, answer); });
  }

  const Trial& trial_;
  std::optional<Probe> probe_;
};

}  // namespace

void check_transparent_connections(const Trial& trial) {
  TransparentChecks checks{trial};
  checks.add("T0", "a program that ignores the proxy reaches a listed name", &TransparentChecks::listed_name);
  checks.add("T1", "data in DNS labels goes nowhere", &TransparentChecks::data_in_labels);
  checks.add("T2", "a guessed synthetic address is refused", &TransparentChecks::guessed_address);
  checks.add("T3", "another run's synthetic address is refused", &TransparentChecks::address_of_another_run);
  checks.add("T4", "a port that is not listed is refused", &TransparentChecks::unlisted_port);
  checks.add("T5", "a listed name that resolves to the metadata address is refused there too",
             &TransparentChecks::name_in_floor);
  checks.add("T6", "UDP to a listed name fails at once", &TransparentChecks::datagram);
}

}  // namespace postern::smoke
