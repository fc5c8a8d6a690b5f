#include "proxy/messages/http2_connection.hpp"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "proxy/messages/http2_stream.hpp"

namespace postern {
namespace {

using Fault = Part::Fault;

constexpr size_t max_interim_responses = 16;  // That wait unread.
constexpr size_t max_unsent_frames = 10'000;  // A peer that provokes more, and reads none, is cut off.
constexpr size_t bytes_per_write = 65536;
constexpr size_t field_overhead = 32;  // RFC 9113, section 6.5.2.

void add_field(MessageHead& head, std::string_view name, std::string_view value, bool is_sensitive) {
  if (name == ":method") head.method = value;
  if (name == ":path") head.target = value;
  if (name == ":status") head.status = parse_number<int>(value).value_or(0);
  if (name == ":authority" || name == "host") head.hosts.emplace_back(value);
  if (name == "content-length") head.length = parse_number<uint64_t>(value);
  if (name == "te") head.accepts_trailers = true;
  if (name.starts_with(':') || is_hop_by_hop(name)) return;
  const auto cookie =
      name == "cookie" ? std::ranges::find(head.fields, name, &MessageField::name) : head.fields.end();
  if (cookie == head.fields.end())
    return head.fields.push_back({std::string(name), std::string(value), is_sensitive});
  cookie->is_sensitive |= is_sensitive;
  cookie->value.append("; ").append(value);  // RFC 9113, section 8.2.3.
}

// The part that content and the end are added to, so that many small frames take no more room than one.
Part& open_part(Http2StreamState& state) {
  if (state.incoming.empty()) state.incoming.emplace_back();
  return state.incoming.back();
}

}  // namespace

struct Http2Connection::Callbacks {
  // No exception may cross nghttp2.
  template <typename Step>
  static int on_stream(void* connection, int32_t id, const Step& step) noexcept try {
    auto& self = *static_cast<Http2Connection*>(connection);
    const auto found = self.states_.find(id);
    return found == self.states_.end() ? 0 : step(self, std::shared_ptr{found->second});
  } catch (const std::exception&) {
    return NGHTTP2_ERR_CALLBACK_FAILURE;
  }
  using State = std::shared_ptr<Http2StreamState>;

  static int begin_fields(nghttp2_session* /*same*/, const nghttp2_frame* frame, void* connection) noexcept try {
    auto& self = *static_cast<Http2Connection*>(connection);
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    const auto state = std::make_shared<Http2StreamState>(self.stream_->executor());
    self.states_[state->id = frame->hd.stream_id] = state;
    return 0;
  } catch (const std::exception&) {
    return NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  static int take_field(nghttp2_session* session, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                        const uint8_t* value, size_t value_size, uint8_t flags, void* connection) {
    return on_stream(connection, frame->hd.stream_id, [&](Http2Connection& self, const State& state) -> int {
      state->arriving_bytes += name_size + value_size + field_overhead;
      if (state->arriving_bytes > self.settings_.max_head_bytes || state->incoming.size() > max_interim_responses) {
        state->fault = Fault::too_large;
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, state->id, NGHTTP2_ENHANCE_YOUR_CALM);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
      }
      // The next hop may refuse a value that has a space at either end (RFC 9113, section 8.2.1).
      add_field(state->arriving, {reinterpret_cast<const char*>(name), name_size},
                trim({reinterpret_cast<const char*>(value), value_size}), (flags & NGHTTP2_NV_FLAG_NO_INDEX) != 0);
      return 0;
    });
  }

  static void end_fields(Http2Connection& self, const State& state) {
    MessageHead head = std::exchange(state->arriving, {});
    state->arriving_bytes = 0;
    if (state->has_final_head) {
      open_part(*state).trailers = std::move(head.fields);
      return;
    }
    state->has_final_head = self.accept_ || head.status >= 200;
    state->incoming.push_back({std::move(head)});
    if (self.accept_) self.new_requests_.push_back(state);
  }

  static int take_frame(nghttp2_session* /*same*/, const nghttp2_frame* frame, void* connection) {
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code == NGHTTP2_HTTP_1_1_REQUIRED)
      static_cast<Http2Connection*>(connection)->peer_needs_http1_ = true;
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) return 0;
    return on_stream(connection, frame->hd.stream_id, [&](Http2Connection& self, const State& state) {
      if (frame->hd.type == NGHTTP2_HEADERS) end_fields(self, state);
      if ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0)
        open_part(*state).is_last = state->has_received_all = true;
      state->changed.notify();
      return 0;
    });
  }

  static int take_content(nghttp2_session* session, uint8_t /*flags*/, int32_t id, const uint8_t* bytes,
                          size_t size, void* connection) {
    nghttp2_session_consume_connection(session, size);
    return on_stream(connection, id, [&](Http2Connection& /*self*/, const State& state) {
      if (state->is_abandoned) return nghttp2_session_consume_stream(session, id, size);
      open_part(*state).content.append(reinterpret_cast<const char*>(bytes), size);
      state->changed.notify();
      return 0;
    });
  }

  static int note_invalid(nghttp2_session* /*same*/, const nghttp2_frame* frame, int /*error*/, void* connection) {
    return on_stream(connection, frame->hd.stream_id, [](Http2Connection& /*self*/, const State& state) {
      if (state->fault == Fault::none) state->fault = Fault::malformed;
      return 0;
    });
  }

  static int note_sent(nghttp2_session* /*same*/, const nghttp2_frame* frame, void* connection) {
    const bool is_message = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    if (!is_message || (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) == 0) return 0;
    return on_stream(connection, frame->hd.stream_id, [](Http2Connection& /*self*/, const State& state) {
      state->has_sent_all = true;
      state->changed.notify();
      return 0;
    });
  }

  // Such as a head that is larger than nghttp2 sends.
  static int note_unsent(nghttp2_session* session, const nghttp2_frame* frame, int /*error*/, void* connection) {
    const bool is_server = static_cast<bool>(static_cast<Http2Connection*>(connection)->accept_);
    if (frame->hd.type == NGHTTP2_HEADERS && (is_server || frame->headers.cat != NGHTTP2_HCAT_REQUEST))
      nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_INTERNAL_ERROR);
    return 0;
  }

  // nghttp2 also gives REFUSED_STREAM for each stream that a GOAWAY has left out.
  static Fault fault_of(const Http2Connection& self, uint32_t code) {
    if (code == NGHTTP2_PROTOCOL_ERROR) return Fault::malformed;
    if (self.accept_ || (code != NGHTTP2_REFUSED_STREAM && code != NGHTTP2_HTTP_1_1_REQUIRED)) return Fault::closed;
    return code == NGHTTP2_HTTP_1_1_REQUIRED || self.peer_needs_http1_ ? Fault::needs_http1 : Fault::unprocessed;
  }

  static int close_stream(nghttp2_session* /*same*/, int32_t id, uint32_t code, void* connection) {
    return on_stream(connection, id, [&](Http2Connection& self, const State& state) {
      self.states_.erase(id);
      if (self.accept_ && !state->has_final_head) self.new_requests_.push_back(state);  // So that it is recorded.
      state->close(fault_of(self, code));
      return 0;
    });
  }

  static auto make() {
    nghttp2_session_callbacks* all = nullptr;
    if (nghttp2_session_callbacks_new(&all) != 0) throw std::bad_alloc();
    nghttp2_session_callbacks_set_on_begin_headers_callback(all, begin_fields);
    nghttp2_session_callbacks_set_on_header_callback(all, take_field);
    nghttp2_session_callbacks_set_on_frame_recv_callback(all, take_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(all, take_content);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(all, note_invalid);
    nghttp2_session_callbacks_set_on_frame_send_callback(all, note_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(all, note_unsent);
    nghttp2_session_callbacks_set_on_stream_close_callback(all, close_stream);
    return std::unique_ptr<nghttp2_session_callbacks, FreeWith<nghttp2_session_callbacks_del>>{all};
  }
};

Http2Connection::Http2Connection(std::shared_ptr<Stream> stream, StreamSettings settings, Accept accept)
    : stream_(std::move(stream)),
      settings_(std::move(settings)),
      accept_(std::move(accept)),
      has_output_(stream_->executor()) {
  nghttp2_option* options = nullptr;
  if (nghttp2_option_new(&options) != 0) throw std::bad_alloc();
  const std::unique_ptr<nghttp2_option, FreeWith<nghttp2_option_del>> owner{options};
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  nghttp2_option_set_max_send_header_block_length(options, 2 * settings_.max_head_bytes);
  // Origins do send values that end in a space, and browsers take them.
  nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, accept_ ? 0 : 1);
  const auto make_session = accept_ ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
  if (make_session(&session_, Callbacks::make().get(), this, options) != 0) throw std::bad_alloc();

  const std::array<nghttp2_settings_entry, 4> ours{{
      {NGHTTP2_SETTINGS_HEADER_TABLE_SIZE, header_table_bytes},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, window_bytes},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, static_cast<uint32_t>(settings_.max_head_bytes)},
      accept_ ? nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, max_streams}
              : nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
  }};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, ours.data(), ours.size());
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, 1 << 30);
}

Http2Connection::~Http2Connection() { nghttp2_session_del(session_); }

bool Http2Connection::takes_requests() const {
  return !has_ended_ && nghttp2_session_check_request_allowed(session_) != 0;
}

bool Http2Connection::has_room() const {
  const size_t theirs = nghttp2_session_get_remote_settings(session_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  return streams_in_use_ < std::min(theirs, max_streams);
}

std::shared_ptr<MessageStream> Http2Connection::open_stream() {
  return std::make_shared<Http2Stream>(shared_from_this(), std::make_shared<Http2StreamState>(stream_->executor()));
}

void Http2Connection::shut_down() {
  nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(session_),
                        NGHTTP2_NO_ERROR, nullptr, 0);
  flush();
}

// A client that resets its streams frees their places at once, while the work that they began may take a moment to
// end. So that is counted too.
void Http2Connection::hand_out_requests() {
  for (const auto& state : std::exchange(new_requests_, {})) {
    const auto stream = std::make_shared<Http2Stream>(shared_from_this(), state);
    if (state->is_closed) state->incoming.clear();
    if (streams_in_use_ <= 2 * max_streams) accept_(stream);
    if (stream.use_count() == 1) stream->decline(Fault::unprocessed);
  }
}

Awaitable<void> Http2Connection::receive_frames() {
  for (Io io = Io::ok; io == Io::ok && !has_ended_;) {
    const std::string bytes = stream_->take_buffered();
    const ssize_t used =
        nghttp2_session_mem_recv(session_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    if (used < 0 || nghttp2_session_get_outbound_queue_size(session_) > max_unsent_frames) break;
    hand_out_requests();
    if (on_going_away_ && !takes_requests()) std::exchange(on_going_away_, {})();
    flush();
    io = co_await stream_->fill();
  }
}

Awaitable<void> Http2Connection::send_frames() {
  while (!has_ended_) {
    std::string out;
    for (const uint8_t* frame = nullptr; out.size() < bytes_per_write;) {
      const ssize_t size = nghttp2_session_mem_send(session_, &frame);
      if (size < 0) co_return;
      if (size == 0) break;
      out.append(reinterpret_cast<const char*>(frame), static_cast<size_t>(size));
    }
    if (!out.empty()) {
      hand_out_requests();  // Those that have just been reset for being malformed.
      const Io io = co_await stream_->write(out);
      if (io != Io::ok) co_return;
    } else if (nghttp2_session_want_write(session_) == 0 && nghttp2_session_want_read(session_) == 0) {
      co_return;
    } else {
      co_await has_output_.wait();
    }
  }
}

void Http2Connection::end() {
  has_ended_ = true;
  stream_->interrupt();
  for (const auto& open : states_) open.second->close(Fault::closed);
  flush();
  if (on_going_away_) std::exchange(on_going_away_, {})();
}

Awaitable<void> Http2Connection::run() {
  const std::shared_ptr<Http2Connection> self = shared_from_this();
  const OnEnd note_end = [self](const std::exception_ptr& /*failure*/) {
    self->is_sending_ = false;
    self->end();
  };
  is_sending_ = true;
  start_coroutine(stream_->executor(), send_frames(), note_end);
  try {
    co_await receive_frames();
  } catch (const std::bad_alloc&) {
    // It ends like any that fails.
  }
  end();
  while (is_sending_) co_await has_output_.wait();
}

}  // namespace postern
