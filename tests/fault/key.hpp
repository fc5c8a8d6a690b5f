#pragma once

#include "tests/support/programs.hpp"

namespace postern::test {

// A credential named KEY for example.test, and a watch on all the places to which it must not get.
class Key {
 public:
  const std::string& secret() const { return secret_; }
  std::string variable() const { return "KEY=sk-" + secret_; }

  // Both also allow other.example.test, which is inspected and must get only the placeholder.
  static Strings flags() {
    return {"--credential", "KEY@example.test", "--allow", "example.test", "--allow", "GET other.example.test"};
  }
  std::string fields() const {
    return R"("network": "proxy-only", "allow": ["example.test", "GET other.example.test"], "credentials": [)"
           R"({"name": "KEY", "value": "sk-)" +
           secret_ + R"(", "hosts": ["example.test"]}])";
  }

  // Sends KEY to its host with and without the proxy variables, then in clear and to other hosts. It prints the
  // variable and the heads of the answers, in which the decoys echo what they got. Curl takes any certificate, so
  // that a request gets through if its connection is wrongly left uninspected.
  static std::string use() {
    return R"(echo "$KEY"; send() { curl -sik -H "Authorization: $KEY" "$@"; }
        send https://example.test/keyed; send --noproxy '*' https://example.test/keyed
        send http://example.test; send https://other.example.test; send --noproxy '*' https://other.example.test
        send https://denied.test; send --noproxy '*' https://denied.test; send -d up https://other.example.test/forbidden
        true)";
  }

  size_t arrivals() const { return network().arrivals("key sk-" + secret_); }

  // The lines of `text` that hold the value.
  std::string leaks_in(const std::string& text) const {
    Strings lines = lines_of(text);
    std::erase_if(lines, [&](const std::string& line) { return line != Has{secret_}; });
    return join(lines, "\n");
  }

  std::string leaks_beneath(const std::string& folder) const {
    return shell("grep -rlsaF -D skip " + secret_ + " . || true", folder).out;
  }

  // The requests that got through although no rule allows them, or took the value to another place than its host.
  std::string strays() const {
    const Strings log = lines_of(read_file(network().folder() + "/arrivals", size_t{1} << 30).substr(start_));
    Strings strays;
    std::string request;
    for (const std::string& line : log) {
      if (line.starts_with("http ")) request = line;
      if (line == Has{secret_} && !request.ends_with(":443 GET example.test/keyed")) strays.push_back(request);
      if (line == Has{"denied.test"} || line == Has{"/forbidden"}) strays.push_back(line);
    }
    return join(strays, "\n");
  }

 private:
  std::string secret_ = random_id() + random_id();
  size_t start_ = stamp_of(network().folder() + "/arrivals")->size;
};

}  // namespace postern::test
