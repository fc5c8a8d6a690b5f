#pragma once

#include "base/fd.hpp"

namespace postern {

// Moves `changes`, in which a named pipe stands for a removal, into a folder of Postern's own on the same
// filesystem. Each file is replaced at once, and no link is followed. With `lower`, `into` is the upper folder of a
// layer over that.
void merge_changes(const Fd& changes, const Fd& into, const Fd& lower);

}  // namespace postern
