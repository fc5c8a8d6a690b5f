#include "proxy/messages/http2_stream.hpp"

#include <nghttp2/nghttp2.h>

#include <algorithm>

namespace postern {
namespace {

using Fault = Part::Fault;

// nghttp2 copies the texts, and puts the names in lower case.
void add_pair(std::vector<nghttp2_nv>& pairs, std::string_view name, std::string_view value,
              uint8_t flags = NGHTTP2_NV_FLAG_NONE) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  pairs.push_back({bytes(name), bytes(value), name.size(), value.size(), flags});
}

void add_pairs(std::vector<nghttp2_nv>& pairs, const MessageFields& fields) {
  for (const MessageField& field : fields)
    add_pair(pairs, field.name, field.value, field.is_sensitive ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE);
}

nghttp2_error_code error_code_for(Fault fault) {
  if (fault == Fault::needs_http1) return NGHTTP2_HTTP_1_1_REQUIRED;
  return fault == Fault::unprocessed ? NGHTTP2_REFUSED_STREAM : NGHTTP2_INTERNAL_ERROR;
}

ssize_t provide_body(nghttp2_session* session, int32_t id, uint8_t* into, size_t room, uint32_t* flags,
                     nghttp2_data_source* source, void* /*connection*/) noexcept try {
  auto& state = *static_cast<Http2StreamState*>(source->ptr);
  const size_t size = state.outgoing.copy(reinterpret_cast<char*>(into), room, state.outgoing_sent);
  state.outgoing_sent += size;
  if (state.outgoing_sent < state.outgoing.size()) return static_cast<ssize_t>(size);
  if (size == 0 && !state.is_outgoing_last) return NGHTTP2_ERR_DEFERRED;
  std::string{}.swap(state.outgoing);
  state.outgoing_sent = 0;
  state.changed.notify();
  if (state.is_outgoing_last) *flags |= NGHTTP2_DATA_FLAG_EOF;
  if (!state.outgoing_trailers.empty()) {
    *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    std::vector<nghttp2_nv> pairs;
    add_pairs(pairs, state.outgoing_trailers);
    if (nghttp2_submit_trailer(session, id, pairs.data(), pairs.size()) != 0) return NGHTTP2_ERR_CALLBACK_FAILURE;
  }
  return static_cast<ssize_t>(size);
} catch (const std::exception&) {
  return NGHTTP2_ERR_CALLBACK_FAILURE;
}

}  // namespace

void Http2StreamState::close(Fault its_fault) {
  is_closed = true;
  if (fault == Fault::none) fault = its_fault;
  changed.notify();
  if (on_cancel && !has_sent_all) std::exchange(on_cancel, {})();
}

Http2Stream::Http2Stream(std::shared_ptr<Http2Connection> connection, std::shared_ptr<Http2StreamState> state)
    : connection_(std::move(connection)), state_(std::move(state)) {
  ++connection_->streams_in_use_;
}

Http2Stream::~Http2Stream() {
  Http2StreamState& state = *state_;
  --connection_->streams_in_use_;
  state.on_cancel = {};
  state.is_abandoned = true;
  if (state.id == 0 || state.is_closed) return;
  // The rest of a request that has had its answer is dropped. Some clients would take a reset for a failure.
  const bool is_server = static_cast<bool>(connection_->accept_);
  if (is_server && state.has_sent_all) {
    for (const Part& part : state.incoming)
      nghttp2_session_consume_stream(connection_->session_, state.id, part.content.size());
  } else {
    nghttp2_submit_rst_stream(connection_->session_, NGHTTP2_FLAG_NONE, state.id,
                              is_server ? error_code_for(declined_for_) : NGHTTP2_CANCEL);
  }
  state.incoming.clear();
  connection_->flush();
}

void Http2Stream::interrupt() {
  is_interrupted_ = true;
  state_->changed.notify();
}

void Http2Stream::note_read(size_t bytes) {
  if (bytes == 0 || state_->is_closed || state_->has_received_all) return;
  nghttp2_session* session = connection_->session_;
  nghttp2_session_consume_stream(session, state_->id, bytes);
  bytes_read_ += bytes;
  const auto& take = connection_->settings_.take_wide_window;
  const bool wants_wide_window = !wide_window_ && bytes_read_ >= Http2Connection::window_bytes / 2 && take;
  if (wants_wide_window) wide_window_ = take();
  if (wants_wide_window && wide_window_)
    nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, state_->id,
                                          Http2Connection::wide_window_bytes);
  connection_->flush();
}

Awaitable<Part> Http2Stream::read() {
  Http2StreamState& state = *state_;
  while (state.incoming.empty() && !state.is_closed && !is_interrupted_) co_await state.changed.wait();
  if (is_interrupted_) co_return Part::of(Fault::closed);
  if (state.incoming.empty())
    co_return Part::of(state.fault, state.fault == Fault::malformed ? "it is not valid HTTP/2" : "");
  Part part = std::move(state.incoming.front());
  state.incoming.pop_front();
  wants_only_head_ |= part.head && part.head->method == "HEAD";
  note_read(part.content.size());
  co_return part;
}

bool Http2Stream::submit_head(const Part& part, bool has_body) {
  const MessageHead& head = *part.head;
  const std::string status = std::to_string(head.status);
  const std::string length = std::to_string(head.length.value_or(0));
  std::vector<nghttp2_nv> pairs;
  pairs.reserve(head.fields.size() + 6);
  if (head.status != 0) {
    add_pair(pairs, ":status", status);
  } else {
    add_pair(pairs, ":method", head.method);
    add_pair(pairs, ":scheme", connection_->stream_->has_layer() ? "https" : "http");
    add_pair(pairs, ":authority", head.hosts.at(0));
    add_pair(pairs, ":path", head.target);
    if (head.accepts_trailers) add_pair(pairs, "te", "trailers");
  }
  add_pairs(pairs, head.fields);
  if (head.length) add_pair(pairs, "content-length", length);

  nghttp2_session* session = connection_->session_;
  const nghttp2_data_provider body{{.ptr = state_.get()}, provide_body};
  if (head.status >= 200)
    return nghttp2_submit_response(session, state_->id, pairs.data(), pairs.size(), has_body ? &body : nullptr) ==
           0;
  if (head.status != 0)
    return nghttp2_submit_headers(session, 0, state_->id, nullptr, pairs.data(), pairs.size(), nullptr) == 0;
  const int32_t id =
      nghttp2_submit_request(session, nullptr, pairs.data(), pairs.size(), has_body ? &body : nullptr, nullptr);
  if (id < 0) {
    state_->close(Fault::unprocessed);
    return false;
  }
  connection_->states_[state_->id = id] = state_;
  return true;
}

Awaitable<bool> Http2Stream::write(const Part& part) {
  Http2StreamState& state = *state_;
  if (state.id == 0 && !connection_->takes_requests()) state.close(Fault::unprocessed);
  if (state.is_closed || is_interrupted_) co_return false;
  if (!wants_only_head_) state.outgoing = part.content;
  state.outgoing_trailers = part.trailers;
  state.is_outgoing_last = part.is_last;
  if (part.head && !submit_head(part, !part.is_last || !state.outgoing.empty() || !part.trailers.empty()))
    co_return false;
  if (!part.head) nghttp2_session_resume_data(connection_->session_, state.id);
  connection_->flush();
  const auto is_sent = [&] { return part.is_last ? state.has_sent_all : state.outgoing.empty(); };
  while (!is_sent() && !state.is_closed && !is_interrupted_) co_await state.changed.wait();
  co_return is_sent();
}

}  // namespace postern
