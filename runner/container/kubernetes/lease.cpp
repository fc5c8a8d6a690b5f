#include "runner/container/kubernetes/lease.hpp"

#include <fmt/chrono.h>

#include <boost/json/serialize.hpp>
#include <ctime>

#include "base/error.hpp"
#include "base/process.hpp"

namespace postern {
namespace {

namespace json = boost::json;

// By the API server's clock, so that no launcher's own can be at fault.
std::chrono::seconds last_written(const json::value& lease) {
  time_t latest = 0;
  for (const json::value& writer : list_at(lease, "/metadata/managedFields")) {
    std::tm time{};
    if (::strptime(text_at(writer, "/time").c_str(), "%Y-%m-%dT%H:%M:%SZ", &time) != nullptr)
      latest = std::max(latest, ::timegm(&time));
  }
  return std::chrono::seconds{latest};
}

}  // namespace

Lease::~Lease() {
  std::unique_lock lock{mutex_};
  is_ending_ = true;
  lock.unlock();
  ending_.notify_all();
  if (keeper_.joinable()) keeper_.join();
  try {
    if (!uid_.empty()) api_.call_leases({"DELETE", '/' + name_});
  } catch (const Error&) {
    // It expires.
  }
}

// This also makes it, at first and after it has expired.
json::value Lease::renew() {
  const json::object lease{
      {"apiVersion", "coordination.k8s.io/v1"},
      {"kind", "Lease"},
      {"metadata", json::object{{"name", name_}, {"labels", json::object{{"postern-role", "launcher"}}}}},
      {"spec", json::object{{"holderIdentity", variable("HOSTNAME")},
                            {"leaseDurationSeconds", duration.count()},
                            {"renewTime", fmt::format("{:%FT%T}.000000Z", fmt::gmtime(std::time(nullptr)))}}}};
  json::value stored = api_.call_leases(
      {"PATCH", '/' + name_ + "?fieldManager=postern", json::serialize(lease), "", "application/apply-patch+yaml"});
  const std::lock_guard lock{mutex_};
  if (!stored.is_null()) uid_ = text_at(stored, "/metadata/uid");
  return stored;
}

void Lease::delete_expired(const json::value& own) {
  const json::value leases = api_.call_leases({"GET", "?labelSelector=postern-role%3Dlauncher"});
  for (const json::value& lease : list_at(leases, "/items")) {
    const std::chrono::seconds written = last_written(lease);
    if (written.count() == 0 || written + duration > last_written(own)) continue;
    const json::object unless_renewed{
        {"preconditions", json::object{{"resourceVersion", text_at(lease, "/metadata/resourceVersion")}}}};
    api_.call_leases(
        {"DELETE", '/' + percent_encoded(text_at(lease, "/metadata/name")), json::serialize(unless_renewed)});
  }
}

// After an outage of the API, the others get the time to renew theirs.
void Lease::keep() {
  Deadline is_reachable_since = Clock::now();
  for (std::unique_lock lock{mutex_}; !ending_.wait_for(lock, interval, [&] { return is_ending_; }); lock.lock()) {
    lock.unlock();
    try {
      const Deadline asked = Clock::now();
      const json::value own = renew();
      if (Clock::now() > asked + interval) is_reachable_since = Clock::now();
      if (!own.is_null() && Clock::now() >= is_reachable_since + 2 * interval) delete_expired(own);
    } catch (const std::exception&) {
      is_reachable_since = Clock::now();
    }
  }
}

void Lease::start() {
  const std::lock_guard lock{mutex_};
  if (!keeper_.joinable()) keeper_ = std::thread{&Lease::keep, this};
}

json::array Lease::owner_references() {
  start();
  std::unique_lock lock{mutex_};
  if (uid_.empty()) {
    lock.unlock();
    if (renew().is_null()) return {};
    lock.lock();
  }
  json::array owners;
  owners.push_back(
      json::object{{"apiVersion", "coordination.k8s.io/v1"}, {"kind", "Lease"}, {"name", name_}, {"uid", uid_}});
  return owners;
}

}  // namespace postern
