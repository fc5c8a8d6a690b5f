#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace postern {

// The lists from conf/presets, which are built into the program.
std::optional<std::string_view> shipped_preset(std::string_view name);
std::vector<std::string> shipped_preset_names();

// Where users keep presets of their own, as NAME.txt, unless told otherwise: postern/presets in their
// configuration folder. Empty if they have no home.
std::string default_presets_folder();

}  // namespace postern
