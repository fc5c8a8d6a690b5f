#pragma once

#include <set>
#include <string>

#include "proxy/policy/settings.hpp"
#include "runner/programs/host.hpp"
#include "tools/cli/options/command.hpp"

// The options of the runtimes that take an image, and which runtime honours which option.

namespace postern {

Options image_options(HostSettings& host);

// Makes the options that `syntax` has by now note their names in `given`, from flags and from a file alike.
void note_given_options(Syntax& syntax, std::set<std::string>& given);

// Throws a Refusal if the runtime lacks its image, or could only ignore one of the `given` options.
void refuse_unhonoured(const HostSettings& host, const ProxySettings& proxy, const std::set<std::string>& given);

// Throws a Refusal if the runtime takes an image, and none is named.
void require_image(const HostSettings& host);

}  // namespace postern
