#include <set>

#include "allowlist/reader.hpp"
#include "base/bytes.hpp"
#include "proxy/ingress/dns_messages.hpp"
#include "proxy/policy/lookup_history.hpp"
#include "proxy/policy/name_table.hpp"
#include "proxy/policy/routes.hpp"
#include "tests/support/support.hpp"

namespace postern::test {
namespace {

Host named(const std::string& name) { return Host::parse(name).value(); }

std::string routes_of(const Strings& rules) {
  ListReader reader;
  reader.add_rules(rules, "test");
  Strings texts;
  for (const Cidr& range : routes_for(*reader.finish(), {})) texts.push_back(range.text());
  return join(texts, " ");
}

const std::string question = "\1A\4tEst\0\0\1\0\1"s;

std::string message(uint16_t flags, size_t questions, size_t answers, size_t additions, const std::string& rest) {
  return "id" + bytes_of_16(flags) + bytes_of_16(questions) + bytes_of_16(answers) + bytes_of_16(0) +
         bytes_of_16(additions) + rest;
}

std::string opt_record(char high_code, char version, uint16_t flags, const std::string& options = "") {
  return "\0\0\51\4\320"s + high_code + version + bytes_of_16(flags) + bytes_of_16(options.size()) + options;
}

std::string answer_to(const std::string& bytes) {
  const dns::Query query = dns::parse_query(bytes).value();
  return query.problem == dns::Code::no_error ? answer_with(query, Address::v4(1))
                                              : answer_with(query, query.problem);
}

}  // namespace

TEST_CASE("the stub repeats a question in its case, and answers EDNS with EDNS") {
  const std::string answered = question + "\300\14\0\1\0\1\0\0\0\74\0\4\0\0\0\1"s;
  const std::string opt = opt_record(0, 0, 0);
  CHECK(answer_to(message(0x0100, 1, 0, 0, question)) == message(0x8580, 1, 1, 0, answered));
  CHECK(answer_to(message(0x0100, 1, 0, 1, question + opt)) == message(0x8580, 1, 1, 1, answered + opt));
  // Of its flags only DO comes back, and none of its options. The stub does not keep the end of a long query.
  const std::string padded = opt_record(0, 0, 0x8001, "\0\14\2\0"s + std::string(512, '\0'));
  CHECK(answer_to(message(0, 1, 0, 2, question + answered.substr(question.size()) + padded).substr(0, 512)) ==
        message(0x8480, 1, 1, 1, answered + opt_record(0, 0, 0x8000)));

  CHECK(answer_to(message(0, 1, 0, 1, question + opt_record(0, 1, 0))) ==
        message(0x8480, 1, 0, 1, question + opt_record(1, 0, 0)));
  CHECK(answer_to(message(0, 1, 0, 2, question + opt + opt)) == message(0x8481, 1, 0, 1, question + opt));
  CHECK(answer_to(message(0, 2, 0, 1, question + question + opt)) == message(0x8481, 0, 0, 1, opt));
  CHECK(answer_to(message(0x2000, 1, 0, 1, question + opt)) == message(0xA484, 0, 0, 1, opt));
}

TEST_CASE("a query for any type or any class gets the records that there are") {
  const dns::Query query = dns::parse_query(message(0, 1, 0, 0, "\1a\0\0\377\0\377"s)).value();
  CHECK((query.asks_for_address && query.asks_for_name));
  CHECK_FALSE(dns::parse_query(message(0, 1, 0, 0, "\1a\0\0\1\0\3"s)).value().asks_for_address);
}

TEST_CASE("a name keeps its synthetic address, and a full table gives none to another") {
  NameTable table{parse_cidr("198.18.0.0/28"), 1000, "salt"};
  std::set<Address> given;
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 14; ++i) {
      const Host name = named("n" + std::to_string(i) + ".test");
      const Address address = table.address_for(name).value();
      CHECK(table.name_at(address) == name);
      given.insert(address);
    }
    CHECK_FALSE(table.address_for(named("more.test")));
  }
  CHECK(given.size() == 14);
  CHECK_FALSE(table.name_at(parse_address("198.18.0.0").value()));
  CHECK_FALSE(table.name_at(parse_address("::1").value()));

  NameTable small{parse_cidr("198.18.0.0/15"), 1, ""};
  NameTable restarted{parse_cidr("198.18.0.0/15"), 2, ""};
  restarted.address_for(named("b.test"));
  CHECK(small.address_for(named("a.test")) == restarted.address_for(named("a.test")));
  CHECK_FALSE(small.address_for(named("b.test")));
}

TEST_CASE("a resolver's tries with search domains are told from the name that a program gave") {
  LookupHistory history{
      parse_search_domains("# search no\nsearch old\r\nsearch ns.svc.local svc.local. local\nnameserver 10.0.0.1")};
  const Deadline now = Clock::now();
  for (const std::string given : {"example.com", "db.ns.svc.local"}) {
    for (const char* domain : {".ns.svc.local", ".svc.local", ".local"})
      CHECK(history.without_search_domain(given + domain, now) == given);
    CHECK_FALSE(history.without_search_domain(given, now));
  }
  CHECK_FALSE(history.without_search_domain("db.other.svc.local", now));
  CHECK_FALSE(history.without_search_domain("example.com.local", now + 1min));
  CHECK(history.note_refusal("a.test", now));
  CHECK_FALSE(history.note_refusal("a.test", now));
  CHECK(history.note_refusal("a.test", now + 1min));
}

TEST_CASE("rules give routes to the addresses that they name, and never a default one") {
  CHECK(routes_of({"*", "0.0.0.0/0", "a.test", "169.254.169.254", "!192.0.2.1", "2001:db8::/32"}) == "");
  CHECK(routes_of({"203.0.113.7:5432", "10.0.0.0/8", "10.1.2.3"}) == "10.0.0.0/8 203.0.113.7");
  Strings many;
  for (int i = 0; i < 600; ++i) many.push_back("203.0." + std::to_string(i / 200) + '.' + std::to_string(i % 200));
  CHECK(routes_of(many) == "203.0.0.0/24 203.0.1.0/24 203.0.2.0/24");
}

}  // namespace postern::test
