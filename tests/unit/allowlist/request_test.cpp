#include "allowlist/ceiling.hpp"
#include "allowlist/policy.hpp"
#include "allowlist/reader.hpp"
#include "tests/support/support.hpp"

namespace postern::test {
namespace {

std::shared_ptr<const Allowlist> read_list(const std::string& text, const ListSettings& settings = {}) {
  ListReader reader{settings};
  reader.add_text(text, "list");
  return reader.finish();
}

Decision decide(const std::string& rules, const std::string& url, const RequestSummary* request = nullptr) {
  const auto list = read_list(rules);
  const Tiers tiers;
  return Policy{tiers, {list.get()}}.decide(std::get<Target>(parse_target(url)), request);
}

// `line` is "METHOD URL [REF]...".
std::string reason_for(const std::string& rules, const std::string& line) {
  const std::vector<std::string_view> words = split(line, " ");
  std::string_view query = split_url(words.at(1)).value().path;
  const std::string path{take_until(query, '?')};
  const RequestSummary request{
      {std::string(words[0])}, path, std::string(query), false, Strings{words.begin() + 2, words.end()}};
  return std::string(token(decide(rules, std::string(words[1]), &request).verdict.reason));
}

bool is_covered(const std::string& ceiling, const std::string& rule) {
  return Ceiling{read_list(ceiling), Ports::web()}.covers(parse_rule(rule));
}

}  // namespace

TEST_CASE("a star stays within a segment, and two span any number") {
  const std::string rule = "POST a.test:8443/v1/*/items/**";
  for (const char* path : {"/v1/x/items", "/v1/x/items/", "/v1/x/items/a/b?c=/d", "/v1/%78/item%73/a"})
    CHECK(reason_for(rule, "POST https://a.test:8443"s + path) == "listed");
  for (const char* path : {"/v1/items/a", "/v1/x/y/items", "/v1/x/itemsx", "/V1/x/items", "/a?/v1/x/items"})
    CHECK(reason_for(rule, "POST https://a.test:8443"s + path) == "request_not_listed");
  CHECK(reason_for(rule, "POST https://a.test/v1/x/items") == "port_not_listed");
  CHECK(reason_for("GET a.test/**/docs/**/*.tar.*", "GET https://a.test/a/docs/docs/b.tar.gz") == "listed");
  CHECK(reason_for("GET a.test/**/docs/**/*.tar.*", "GET https://a.test/docs.tar.gz") == "request_not_listed");
  CHECK(reason_for("GET a.test/a%2A", "GET https://a.test/ab") == "request_not_listed");
}

TEST_CASE("an encoded slash passes where every reading of it is allowed") {
  CHECK(reason_for("GET a.test", "GET https://a.test/a/../@scope%2fname") == "listed");
  CHECK(reason_for("GET a.test/projects/a%2Fb/**", "GET https://a.test/projects/a%2fb/issues") == "listed");
  CHECK(reason_for("GET a.test/projects/*/issues", "GET https://a.test/projects/a%2fb/issues") == "ambiguous_path");
}

TEST_CASE("only a rule that depends on the request makes a host inspected") {
  CHECK(decide("GET a.test", "a.test").needs_inspection);
  CHECK(decide("a.test\n!POST .test", "a.test").needs_inspection);
  CHECK_FALSE(decide("a.test\nGET a.test", "a.test").needs_inspection);
  CHECK_FALSE(decide("a.test:*\n!POST a.test:443", "a.test:22").needs_inspection);
  CHECK(decide("!POST a.test", "a.test").verdict.reason == Reason::not_listed);
  CHECK(reason_for("GET a.test\n!a.test", "GET https://a.test/") == "excepted");
}

TEST_CASE("such a rule takes every way to name hosts, and reads as people write it") {
  for (const char* rule :
       {"GET .test/a", "get *.test:443/a", "HEAD, GET\ta.test/a", "ANY */a", R"(GET ~[a-c]\.test/a)"})
    CHECK(reason_for(rule, "GET https://a.test/a") + reason_for(rule, "GET https://a.test/b") ==
          "listedrequest_not_listed");
  for (const char* rule :
       {"GET 203.0.113.0/24", "GET 203.0.113.0/24/1", "GET 203.0.113.7:443/1", "GET 203.0.113.7/*"})
    CHECK(reason_for(rule, "GET https://203.0.113.7/1") == "listed");
  CHECK(reason_for("GET [2001:db8::1]/a", "GET https://[2001:db8::1]/a") == "listed");
}

TEST_CASE("methods before a preset narrow it, and never widen it") {
  CHECK(read_list("GET,HEAD @pypi")->rules() == Strings{"GET,HEAD pypi.org", "GET,HEAD files.pythonhosted.org"});
  CHECK(read_list("!PUT @maven")->rules().at(0) == "!PUT repo.maven.apache.org");
  CHECK(read_list("GET,PUT @go")->rules().back() == "GET storage.googleapis.com/proxy-golang-org-prod/**");
  CHECK(reason_for("ANY @github-read", "DELETE https://api.github.com/a") == "request_not_listed");
  CHECK(reason_for("GET @github-read", "POST https://github.com/a/b/git-upload-pack") == "request_not_listed");
  CHECK(read_list("!@go")->request_rules().empty());
}

TEST_CASE("each ref of a push must be allowed by some rule, and barred by none") {
  const std::string rules =
      "git-push a.test/app.git refs/heads/a/*\ngit-push a.test/* refs/tags/v*\n!git-push a.test refs/tags/v1";
  const std::string push = "POST https://a.test/app/git-receive-pack ";
  CHECK(reason_for(rules, push + "refs/heads/a/b/c refs/tags/v2") == "listed");
  CHECK(reason_for(rules, push + "refs/heads/a/b refs/heads/ab") == "request_not_listed");
  CHECK(reason_for(rules, push + "refs/heads/a/b refs/tags/v1") == "excepted");
  CHECK(reason_for(rules, "GET https://a.test/app.git/info/refs?service=git-receive-pack") == "listed");
  CHECK(reason_for(rules, "GET https://a.test/app.git/info/refs?service=git-upload-pack") == "request_not_listed");
  CHECK(reason_for("a.test\n!git-push a.test/app", "PUT https://a.test/App.git/GIT-receive-pack/?a") == "excepted");
}

TEST_CASE(
    "an exception for fetches covers each way in which git's server hands out objects, and an allow does not") {
  const std::string id(64, 'a');
  for (const std::string& path : {"/git-upload-archive"s, "/objects/info/packs"s, "/objects/aa/" + id.substr(2),
                                  "/objects/pack/pack-" + id + ".pack"}) {
    CHECK(reason_for("a.test\n!git-fetch a.test/app", "GET https://a.test/app.git" + path) == "excepted");
    CHECK(reason_for("a.test\n!git-push a.test/app", "GET https://a.test/app.git" + path) == "listed");
    CHECK(reason_for("git-fetch a.test/app", "GET https://a.test/app.git" + path) == "request_not_listed");
  }
  for (const char* path : {"/v1/objects/12/34", "/v1/objects/pack/a", "/v1/objects/info/a"})
    CHECK(reason_for("a.test\n!git-fetch a.test", "GET https://a.test"s + path) == "listed");
}

TEST_CASE("a mistake in such a rule is named") {
  for (const auto& [rule, words] :
       std::vector<std::pair<std::string, std::string>>{{"GTE a.test", "does not begin with methods"},
                                                        {"CONNECT a.test", "does not begin with methods"},
                                                        {"GET https://a.test/a", "has no place in a rule"},
                                                        {"GET a.test /a", "right after the host"},
                                                        {"GET a.test/a?b", "query"},
                                                        {"GET a.test/**.html", "within a segment"},
                                                        {"GET a.test/a/../b", "dot segment"},
                                                        {"git-push a.test/app main", "refs/heads/main"},
                                                        {"GET @pypi/simple", "neither a path nor refs"},
                                                        {"a.test/docs", "\"GET a.test/docs\""},
                                                        {"search a.test", "space"}}) {
    CHECK(error_of([&rule = rule] { read_list(rule); }) == Has{words});
  }
  const std::string costly = "GET a.test/*" + std::string(2000, 'a') + '*';
  CHECK(read_list(costly)->size() == 1);
  CHECK(error_of([&] { read_list(costly, {.author = Author::caller}); }) == Has{"cost more than 2000"});
}

TEST_CASE("a ceiling covers only what it allows") {
  const std::string ceiling = "GET .a.test/v1/**\nHEAD .a.test\nb.test\ngit-push c.test/acme/* refs/heads/agent/*";
  for (const char* rule : {"GET,HEAD a.test/v1/*/x", "HEAD *.a.test", "PUT b.test", "git-push b.test", "!GET *",
                           "git-push c.test/acme/app refs/heads/agent/a/*"})
    CHECK_MESSAGE(is_covered(ceiling, rule), std::string(rule));
  for (const char* rule :
       {"a.test", ".a.test", "ANY a.test/v1/x", "GET a.test", "GET a.test/*/x", "GET a.test:22/v1",
        "git-fetch a.test/v1/x", "git-push c.test/acme/app", "git-push c.test/acme/** refs/heads/agent/a",
        "git-push c.test/acme/app refs/heads/*", "POST c.test/acme/app/git-receive-pack"})
    CHECK_MESSAGE(!is_covered(ceiling, rule), std::string(rule));
}

}  // namespace postern::test
