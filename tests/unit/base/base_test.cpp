#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.hpp"
#include "base/units.hpp"
#include "tests/support/support.hpp"

namespace postern::test {

TEST_CASE("a text file reads the same however it was saved") {
  for (const std::string& saved : {"a\nü\n"s,
                                   "\xef\xbb\xbf"
                                   "a\r\nü\r\n"s,
                                   "a\rü\r"s,
                                   "\xff\xfe"
                                   "a\0\r\0\n\0\xfc\0\r\0\n\0"s,
                                   "\xfe\xff\0a\0\n\0\xfc\0\n"s}) {
    CHECK(decode_text(saved, "f") == "a\nü\n");
  }
  CHECK(error_of([] {
          decode_text(
              "\x7f"
              "ELF\0\0\0\0\1\0\0"s,
              "list.bin");
        }) == Has{"list.bin"});
}

TEST_CASE("characters of every length come through UTF-16 and UTF-32") {
  CHECK(decode_text("\xff\xfe\x61\0\xfc\0\xac\x20\x3d\xd8\0\xde"s, "file") == "aü€😀");
  CHECK(decode_text("\0\0\xfe\xff\0\1\xf6\0"s, "file") == "😀");
  for (const std::string& broken :
       {"\xff\xfe\x3d\xd8"s, "\xff\xfe\0\xde"s, "\xff\xfe\x61"s, "\0\0\xfe\xff\0\x11\0\0"s})
    CHECK(error_of([&] { decode_text(broken, "file"); }) == Has{"does not stay so"});
}

TEST_CASE("outside text stays text") {
  CHECK(printable("a\r\n\x1b[2J") == R"(a\x0d\x0a\x1b[2J)");
  CHECK(field(json_string("\"\\\n\x01ü"), "") == "\"\\\n\x01ü");
  CHECK(field(json_string("\xff"), "") == "\ufffd");
}

TEST_CASE("sizes and times") {
  CHECK(parse_size("1.5G") == 3U << 29);
  CHECK(parse_size("512 mib") == 512U << 20);
  CHECK(parse_duration("250ms") == 250ms);
  CHECK(parse_duration("30") == 30s);
  for (const char* bad : {"", "0", "-1", "1e9", "nan", "inf", "5x", "99999999999999999999T"}) {
    CHECK_THROWS_AS(parse_size(bad), Error);
    CHECK_THROWS_AS(parse_duration(bad), Error);
  }
}

TEST_CASE("a path is within a folder only at a slash") {
  CHECK(is_within("/a/b", "/a"));
  CHECK(is_within("/a", "/a"));
  CHECK_FALSE(is_within("/ab", "/a"));
}

TEST_CASE("a tree deeper than any path is removed, and a link in it is not followed") {
  const TempFolder folder;
  folder.write("kept/file", "x");
  folder.write("tree/file", "x");
  Fd level = open_file(folder / "tree", O_RDONLY);
  for (int depth = 0; depth < 3000; ++depth) {
    checked(::mkdirat(level.get(), "deeper", 0755), "make a folder");
    level = Fd{::openat(level.get(), "deeper", O_RDONLY | O_CLOEXEC)};
  }
  REQUIRE(::symlinkat((folder / "kept").c_str(), level.get(), "link") == 0);
  level.reset();
  remove_tree(folder / "tree");
  CHECK_FALSE(exists(folder / "tree"));
  CHECK(exists(folder / "kept/file"));
}

TEST_CASE("a wait that fails is not taken for one that has run out") {
  const Fd readable = open_file("/dev/null", O_RDONLY);
  CHECK(wait_readable(readable.get(), Clock::now()));
  rlimit usual{};
  REQUIRE(::getrlimit(RLIMIT_NOFILE, &usual) == 0);
  const rlimit none{0, usual.rlim_max};  // The kernel polls no more descriptors than that.
  REQUIRE(::setrlimit(RLIMIT_NOFILE, &none) == 0);
  const std::string failure = error_of([&] { wait_readable(readable.get(), Clock::now()); });
  REQUIRE(::setrlimit(RLIMIT_NOFILE, &usual) == 0);
  CHECK(failure == Has{"wait for a descriptor"});
}

TEST_CASE("SHA-256") { CHECK(sha256("abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"); }

}  // namespace postern::test
