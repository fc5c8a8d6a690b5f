#include "tests/support/client_hello.hpp"

namespace postern::test {

using namespace std::string_literals;

std::string client_hello(const std::string& server_name, size_t record_bytes) {
  const auto counted = [](int length_bytes, const std::string& bytes) {
    std::string length;
    for (int i = length_bytes - 1; i >= 0; --i) length += static_cast<char>(bytes.size() >> (8 * i));
    return length + bytes;
  };
  const std::string key_share = "\x00\x33"s + counted(2, std::string(1200, 'k'));
  const std::string name =
      server_name.empty() ? "" : "\x00\x00"s + counted(2, counted(2, '\0' + counted(2, server_name)));
  const std::string hello =
      '\x01' + counted(3, "\x03\x03" + std::string(32, 'r') + counted(1, "") + counted(2, "\x13\x01") +
                              counted(1, "\0"s) + counted(2, key_share + name));
  std::string records;
  for (size_t offset = 0; offset < hello.size(); offset += record_bytes)
    records += "\x16\x03\x01" + counted(2, hello.substr(offset, record_bytes));
  return records;
}

}  // namespace postern::test
