#pragma once

#include <string_view>

// Defines `std::string_view function()`, which gives the bytes of a file that was read at build time.
// Postern carries its helper and its data within itself, so a copy of the one program is complete.
#define POSTERN_EMBED(function, path)                                                                       \
  asm(".pushsection .rodata\n" #function "_begin:\n.incbin \"" path "\"\n" #function "_end:\n.popsection"); \
  extern "C" __attribute__((visibility("hidden"))) const char function##_begin[], function##_end[];         \
  static std::string_view function() { return {function##_begin, function##_end}; }
