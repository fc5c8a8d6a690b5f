#include "tools/cli/project/secret_files.hpp"

#include <re2/re2.h>

#include "base/file.hpp"
#include "runner/project/git.hpp"
#include "runner/view/git_settings.hpp"

namespace postern {
namespace {

constexpr size_t max_named_secrets = 100;

// A folder named .env is a virtual environment.
const std::vector<std::string> usual{".env",     ".env.*",    "!.env.example", "!.env.sample",     "!.env.template",
                                     "!.env/",   ".netrc",    ".pypirc",       ".git-credentials", "id_rsa",
                                     "id_ecdsa", "id_ed25519"};

// Many of these are certificates, or settings that a build needs.
const std::vector<std::string> doubtful{"*.pem",
                                        "*.key",
                                        "*.p12",
                                        "*.pfx",
                                        "*.tfvars",
                                        "*.tfstate",
                                        "*.tfstate.backup",
                                        ".npmrc",
                                        ".envrc",
                                        "credentials",
                                        "credentials.json",
                                        "secrets.json",
                                        "secrets.yaml",
                                        "secrets.yml",
                                        "secrets.toml",
                                        "service-account*.json",
                                        "!*/"};

bool looks_secret(const std::string& path) {
  const std::string text = read_if_plain(path);
  if (path.ends_with(".pem"))
    return text.find("PRIVATE KEY") != std::string::npos || text.find("-----BEGIN") == std::string::npos;
  return name_of(path) != ".npmrc" || holds_npm_token(path);
}

}  // namespace

bool holds_npm_token(const std::string& path) {
  return RE2::PartialMatch(read_if_plain(path), R"((?i)(_auth|_password)\w*\s*=\s*[^$\s])");
}

void add_secret_files(Draft& draft, const std::string& project) {
  for (const std::string& pattern : usual) draft.add("hide", pattern);
  size_t named = 0;
  for (const std::string& path : find_own_files(project, doubtful)) {
    // What is committed is no secret from the workload, and is mostly for tests.
    const bool is_tracked =
        HostGit::is_installed() && HostGit{project}.ask({"ls-files", "--error-unmatch", "--", ":(literal)" + path});
    if (is_tracked || !looks_secret(project + '/' + path)) continue;
    if (++named > max_named_secrets)
      return draft.suggest("More than 100 files look like secrets. Hide the folders that hold them.");
    draft.add("hide", ignore_pattern_for(path));
  }
}

}  // namespace postern
