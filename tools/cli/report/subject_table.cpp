#include "tools/cli/report/subject_table.hpp"

#include <algorithm>
#include <tuple>

namespace postern::report {
namespace {

// One large transfer matters as much as many requests.
constexpr uint64_t bytes_worth_a_request = 65536;

uint64_t weight_of(const Counts& counts) {
  return counts.requests + counts.bytes_up / bytes_worth_a_request + counts.bytes_down / bytes_worth_a_request;
}

size_t text_bytes_of(const Subject& subject) {
  return subject.host.size() + subject.path.size() + subject.server_name.size();
}

}  // namespace

std::optional<Target> Subject::target() const {
  if (!has_target) return std::nullopt;
  return Target{Host::parse(host).value(), port};
}

Counts Counts::of(const LogRecord& record) {
  return {.requests = 1,
          .inspected = record.is_inspected ? 1U : 0U,
          .bytes_up = record.bytes_up,
          .bytes_down = record.bytes_down,
          .knows_bytes_up = !record.is_squids,
          .period = {record.time, record.time},
          .rule = record.rule};
}

void Counts::add(const Counts& other) {
  requests += other.requests;
  inspected += other.inspected;
  add_to(bytes_up, other.bytes_up);
  add_to(bytes_down, other.bytes_down);
  knows_bytes_up |= other.knows_bytes_up;
  if (std::tie(other.period.last, other.rule) > std::tie(period.last, rule)) rule = other.rule;
  period.add(other.period);
}

size_t SubjectTable::Hash::operator()(const Subject& subject) const {
  size_t hash = subject.port + (subject.status << 16);
  for (const std::string* text : {&subject.host, &subject.reason, &subject.method, &subject.path,
                                  &subject.server_name, &subject.hello_reason})
    hash = hash * 31 + (text->empty() ? 0 : std::hash<std::string>{}(*text));
  return hash;
}

void SubjectTable::add(Subject subject, const Counts& counts) {
  const auto [entry, is_new] = entries_.try_emplace(std::move(subject));
  entry->second.add(counts);
  if (is_new) text_bytes_ += text_bytes_of(entry->first);
  while (entries_.size() > max_subjects || text_bytes_ > max_text_bytes) drop_less_busy_half();
}

std::vector<const SubjectTable::Entry*> SubjectTable::most_requests_first() const {
  std::vector<const Entry*> sorted;
  sorted.reserve(entries_.size());
  for (const Entry& entry : entries_) sorted.push_back(&entry);
  std::ranges::sort(sorted, [](const Entry* one, const Entry* other) {
    return std::tie(other->second.requests, one->first) < std::tie(one->second.requests, other->first);
  });
  return sorted;
}

void SubjectTable::drop_less_busy_half() {
  std::vector<uint64_t> weights;
  weights.reserve(entries_.size());
  for (const Entry& entry : entries_) weights.push_back(weight_of(entry.second));
  std::ranges::sort(weights);
  weights.resize((weights.size() + 1) / 2);
  const uint64_t median = weights.back();
  auto ties_to_drop = std::ranges::count(weights, median);
  boost::unordered::erase_if(entries_, [&](const Entry& entry) {
    const uint64_t weight = weight_of(entry.second);
    if (weight > median || (weight == median && ties_to_drop-- <= 0)) return false;
    left_out_ += entry.second.requests;
    text_bytes_ -= text_bytes_of(entry.first);
    return true;
  });
}

}  // namespace postern::report
