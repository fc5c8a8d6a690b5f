#include "allowlist/grant.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/options/keys.hpp"
#include "tools/cli/options/shared_options.hpp"

namespace postern {
namespace {

std::chrono::sys_seconds now() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

Address parse_client(const std::string& text) {
  if (const auto address = parse_address(trim(text))) return *address;
  throw Error(quote(text) + " is not one IP address");
}

int make_grant_key(const Arguments& arguments) {
  return keygen_action("grant", "the proxy's --grant-key or `postern verify`", arguments);
}

int sign(const Arguments& arguments) {
  std::string key_file;
  Grant grant{random_id(), {}, {}, {}, {}};
  std::chrono::milliseconds lifetime = std::chrono::hours{1};
  ListSources sources;
  ListSettings lists;
  Syntax syntax{"grant sign --key FILE --allow RULE [OPTIONS]",
                "Prints a signed grant, which a client sends as its proxy password."};
  syntax.add({text_option("key", "FILE", "The private key", key_file),
              text_option("run", "ID", "Names the run in the audit log and in budgets [random]", grant.run),
              parsed_option("ttl", "TIME", "How long it is valid [1h]", lifetime, parse_duration),
              parsed_option("client", "ADDRESS", "The only client that may use it", grant.client, parse_client),
              parsed_option("budget", "SIZE", "The most that the run may move, both ways together", grant.budget,
                            parse_size)});
  syntax.add(list_options(sources, lists));
  parse_arguments(syntax, arguments);
  if (key_file.empty()) throw Error("--key is needed; `postern grant keygen FILE` makes one");

  Tiers tiers;
  tiers.lifted.all = true;  // Which private ranges are open is the proxy's to know.
  grant.rules = load_lists(sources, lists, tiers)->rules();
  grant.expires = std::chrono::ceil<std::chrono::seconds>(std::chrono::system_clock::now() + lifetime);
  print(sign_grant(grant, read_private_key(key_file)) + '\n');
  return 0;
}

int verify(const Arguments& arguments) {
  std::vector<std::string> key_files;
  const Syntax syntax{"grant verify --grant-key FILE TOKEN",
                      "Prints what a grant allows. Exits 1 if it is forged, altered or expired.",
                      {list_option("grant-key", "FILE", "A public key", key_files)},
                      Syntax::Operands::anywhere};
  const Arguments tokens = parse_arguments(syntax, arguments);
  if (tokens.size() != 1 || key_files.empty()) throw Error("give a key and one token: postern " + syntax.usage);
  const std::optional<Grant> grant = verify_grant(trim(tokens[0]), read_public_keys(key_files));
  if (!grant) {
    say("grant_invalid: none of these keys signed this token");
    return 1;
  }
  const int64_t left = (grant->expires - now()).count();
  print(fmt::format("run {}\n{} {}s\n", grant->run, left > 0 ? "expires in" : "expired for", std::abs(left)));
  if (grant->client) print("client " + grant->client->text() + '\n');
  if (grant->budget) print(fmt::format("budget {}\n", *grant->budget));
  for (const std::string& rule : grant->rules) print("allow " + printable(rule, Rule::max_bytes) + '\n');
  return left > 0 ? 0 : 1;
}

}  // namespace

int grant_command(const Arguments& arguments) {
  return choose_action(
      "grant", "Signed grants add to a shared proxy's allowlist for one run.",
      {{"keygen", "FILE", make_grant_key},
       {"sign", "--key FILE --allow RULE [--run ID] [--ttl 1h] [--client ADDRESS] [--budget SIZE]", sign},
       {"verify", "--grant-key FILE.pub TOKEN", verify}},
      arguments);
}

}  // namespace postern
