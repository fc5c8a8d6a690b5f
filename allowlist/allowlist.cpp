#include "allowlist/allowlist.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <memory_resource>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

// Rules for the same host or range form a chain, in the order that they were written.
struct Entry {
  std::string_view text;
  const Ports* ports;
  Entry* next;
  uint32_t line;
  uint32_t source;
  Rule::Kind kind;
  bool exception;
};

struct CidrHash {
  size_t operator()(const Cidr& range) const {
    const auto& bytes = range.first().bytes();
    return std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()}) +
           range.bits();
  }
};

// What the rules that cover one target add up to. The first of each kind decides.
struct Tally {
  uint16_t port;
  const Entry* exception = nullptr;
  const Entry* allow = nullptr;
  const Entry* other_port = nullptr;

  void count(const Entry& entry) {
    const bool on_port = entry.ports->contains(port);
    if (entry.exception && !on_port) return;
    const Entry*& allow_kind = on_port ? allow : other_port;
    const Entry*& first = entry.exception ? exception : allow_kind;
    if (first == nullptr) first = &entry;
  }

  template <typename Filter>
  void count_chain(const Entry* entry, Filter applies) {
    for (; entry != nullptr; entry = entry->next) {
      if (applies(*entry)) count(*entry);
    }
  }
};

template <typename Map, typename Key>
const Entry* chain_of(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second;
}

std::unique_ptr<RE2> compile(const std::string& pattern) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_case_sensitive(false);
  options.set_never_capture(true);
  options.set_max_mem(1 << 20);
  auto compiled = std::make_unique<RE2>(pattern, options);
  if (!compiled->ok()) {
    throw Error(fmt::format("{} is not an RE2 pattern: {}", quote(pattern), printable(compiled->error())));
  }
  return compiled;
}

}  // namespace

struct Allowlist::Index {
  std::pmr::monotonic_buffer_resource texts;
  std::set<Ports> port_sets;
  const Ports* default_ports = nullptr;
  std::vector<std::string> sources;
  std::deque<Entry> entries;

  boost::unordered_flat_map<std::string_view, Entry*, std::hash<std::string_view>> names;
  boost::unordered_flat_map<Cidr, Entry*, CidrHash> ranges;
  std::set<unsigned, std::greater<>> prefix_lengths;
  std::vector<std::pair<std::unique_ptr<RE2>, Entry*>> patterns;
  Entry* any = nullptr;

  std::string_view keep(std::string_view text) {
    char* copy = static_cast<char*>(texts.allocate(text.size(), 1));
    std::ranges::copy(text, copy);
    return {copy, text.size()};
  }

  const Ports* ports_of(const Rule& rule) {
    if (!rule.ports && !rule.exception) return default_ports;
    return &*port_sets.insert(rule.ports.value_or(Ports::all())).first;
  }

  // The start of the chain that `rule` belongs on. `text` outlives the index.
  Entry*& chain_for(const Rule& rule, std::string_view text) {
    switch (rule.kind) {
      case Rule::Kind::exact:
      case Rule::Kind::domain:
      case Rule::Kind::subdomains: {
        const size_t within = text.find(rule.name);
        return names[within == std::string_view::npos ? keep(rule.name) : text.substr(within, rule.name.size())];
      }
      case Rule::Kind::range: prefix_lengths.insert(rule.range.bits()); return ranges[rule.range];
      case Rule::Kind::pattern:
        if (patterns.size() == max_patterns) throw Error(fmt::format("more than {} patterns", max_patterns));
        return patterns.emplace_back(compile(rule.name), nullptr).second;
      case Rule::Kind::any: return any;
      case Rule::Kind::preset: break;
    }
    throw Error("a preset cannot be used here");
  }

  void count_name(std::string_view name, Tally& tally) const {
    tally.count_chain(chain_of(names, name), [](const Entry& e) { return e.kind != Rule::Kind::subdomains; });
    std::string_view parent = name;
    for (take_until(parent, '.'); !parent.empty(); take_until(parent, '.')) {
      tally.count_chain(chain_of(names, parent), [](const Entry& e) { return e.kind != Rule::Kind::exact; });
    }
    for (const auto& [pattern, entry] : patterns) {
      if (tally.allow != nullptr && !entry->exception) continue;
      if (RE2::FullMatch({name.data(), name.size()}, *pattern)) tally.count(*entry);
    }
  }

  void count_address(const Address& address, bool only_exceptions, Tally& tally) const {
    for (const unsigned bits : prefix_lengths) {
      if (bits > address.octets().size() * 8) continue;
      tally.count_chain(chain_of(ranges, Cidr{address, bits}),
                        [&](const Entry& e) { return e.exception || !only_exceptions; });
    }
  }

  Verdict verdict(Reason reason, const Entry& entry) const {
    return {reason, fmt::format("{}:{}", sources[entry.source], entry.line), std::string(entry.text)};
  }
};

Allowlist::Allowlist(Ports default_ports) : index_(std::make_unique<Index>()) {
  index_->default_ports = &*index_->port_sets.insert(std::move(default_ports)).first;
}
Allowlist::Allowlist(Allowlist&&) noexcept = default;
Allowlist& Allowlist::operator=(Allowlist&&) noexcept = default;
Allowlist::~Allowlist() = default;

void Allowlist::reserve(size_t count) { index_->names.reserve(index_->names.size() + std::min(count, max_rules)); }

void Allowlist::add(const Rule& rule, std::string_view text, std::string_view source, uint32_t line) {
  Index& index = *index_;
  if (size() == max_rules) throw Error(fmt::format("more than {} rules", max_rules));
  const std::string_view kept = index.keep(text);
  const Ports* ports = index.ports_of(rule);

  Entry** link = &index.chain_for(rule, kept);
  for (size_t length = 1; *link != nullptr; link = &(*link)->next, ++length) {
    const Entry& earlier = **link;
    if (earlier.kind == rule.kind && earlier.exception == rule.exception && earlier.ports == ports) return;
    if (length == max_rules_per_host) {
      throw Error(fmt::format("more than {} rules for one host; join their ports, like :443,8000-8100", length));
    }
  }
  if (index.sources.empty() || index.sources.back() != source) index.sources.emplace_back(source);
  const auto source_number = static_cast<uint32_t>(index.sources.size() - 1);
  *link = &index.entries.emplace_back(Entry{kept, ports, nullptr, line, source_number, rule.kind, rule.exception});
}

Verdict Allowlist::match(const Target& target) const {
  Tally tally{target.port};
  if (const auto& address = target.host.address()) {
    index_->count_address(*address, false, tally);
    // An exception also bars the ways to its IPv4 address through IPv6. An allow does not open them.
    if (const auto embedded = address->embedded_v4()) index_->count_address(*embedded, true, tally);
  } else {
    index_->count_name(target.host.name(), tally);
  }
  tally.count_chain(index_->any, [](const Entry&) { return true; });

  if (tally.exception != nullptr) return index_->verdict(Reason::excepted, *tally.exception);
  if (tally.allow != nullptr) return index_->verdict(Reason::listed, *tally.allow);
  if (tally.other_port != nullptr) return index_->verdict(Reason::port_not_listed, *tally.other_port);
  return {};
}

size_t Allowlist::size() const { return index_->entries.size(); }

std::vector<std::string> Allowlist::rules() const {
  std::vector<std::string> texts;
  texts.reserve(size());
  for (const Entry& entry : index_->entries) texts.emplace_back(entry.text);
  return texts;
}

}  // namespace postern
