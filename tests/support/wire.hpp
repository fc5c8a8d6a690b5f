#pragma once

#include "tests/support/programs.hpp"

// A test plays both the client and the origin, byte by byte, with the real proxy between them.

namespace postern::test {

class Peer {
 public:
  explicit Peer(Fd socket) : socket_(std::move(socket)) {}

  void send(std::string_view bytes) const;
  void stop_sending() const;
  void reset();
  void close() { socket_.reset(); }
  int fd() const { return socket_.get(); }

  // Each fails the test if the bytes do not come.
  std::string read(size_t size);
  std::string read_until(const std::string& end);
  std::string read_head() { return read_until("\r\n\r\n"); }
  std::string read_message();  // A head, and a body of its Content-Length.

  // What else comes, and then "<closed>" or "<reset>".
  std::string read_rest();

  bool stays_quiet_for(std::chrono::milliseconds time) const {
    return unread_.empty() && !wait_readable(fd(), Clock::now() + time);
  }

 private:
  void read_more();

  Fd socket_;
  std::string unread_;
};

// Listens in the test network's world. The name scripted.test leads here.
class Origin {
 public:
  explicit Origin(uint16_t port = 80, const char* address = testnet::scripted);
  Peer accept() const;
  bool has_caller() const { return wait_readable(listener_.get(), Clock::now()); }
  int fd() const { return listener_.get(); }

 private:
  Fd listener_;
};

Peer connect_from(const std::string& own_address, const Endpoint& to);

// `postern proxy`, with `rules` in its allowlist file.
class Proxy {
 public:
  explicit Proxy(const std::string& rules, const Strings& flags = {});

  Peer connect(const std::string& from = "127.0.0.1") const { return connect_from(from, endpoint_); }
  Peer send(const std::string& bytes) const;
  Peer tunnel(const std::string& target, const std::string& fields = "") const;

  // The status and, of the proxy's own answers, the reason: "200" or "403 not_listed".
  std::string get(const std::string& host, const std::string& fields = "",
                  const std::string& from = "127.0.0.1") const;
  std::string admin(const std::string& path) const;

  // Waits for a record that holds `piece`, and returns the first.
  std::string record_with(const std::string& piece) const;

  const Endpoint& endpoint() const { return endpoint_; }
  const Endpoint& admin_endpoint() const { return admin_; }
  std::string url() const { return "http://" + endpoint_.text(); }
  const TempFolder& folder() const { return folder_; }
  Running& program() { return program_; }

 private:
  TempFolder folder_;
  Running program_;
  Endpoint endpoint_;
  Endpoint admin_;
};

std::string verdict_of(const std::string& response);
std::string get_request(const std::string& host_and_path, const std::string& fields = "");
inline const std::string ok_response = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

// Where a program said that it listens, after `label`.
Endpoint announced_endpoint(const Running& program, const std::string& label);

// Passes a byte each way, to show that the two are joined.
void check_joined(Peer& client, Peer& server);

}  // namespace postern::test
