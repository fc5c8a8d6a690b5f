#pragma once

#include <string>

namespace postern::test {

// A TLS ClientHello in records of at most `record_bytes`. An empty name leaves the extension out.
std::string client_hello(const std::string& server_name, size_t record_bytes = 16384);

}  // namespace postern::test
