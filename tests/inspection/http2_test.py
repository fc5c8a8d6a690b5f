"""Frames written by hand, after the sections of RFC 9113 that h2spec tries, and the limits."""
import struct

import hpack

import origins
from support import HOST, OTHER, Case, allow, eventually, peak_bytes

DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, PUSH_PROMISE, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = range(10)
END_STREAM, ACK, END_HEADERS, PADDED = 1, 1, 4, 8
PROTOCOL_ERROR, FLOW_CONTROL_ERROR, FRAME_SIZE_ERROR, REFUSED_STREAM, CANCEL, COMPRESSION_ERROR, CALM = 1, 3, 6, 7, 8, 9, 11


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


def number(value):
    return struct.pack(">I", value)


def fields(path="/", method="GET", more=(), host=HOST):
    return [(":method", method), (":scheme", "https"), (":authority", host), (":path", path), *more]


class Peer:
    def __init__(self, proxy, port=443, settings=b""):
        self.stream = proxy.secure(port=port, protocol="h2")
        self.reader = self.stream.makefile("rb")
        self.encoder, self.decoder = hpack.Encoder(), hpack.Decoder()
        self.send(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", frame(SETTINGS, 0, 0, settings))
        self.settings = dict(struct.iter_unpack(">HI", self.read()[3]))

    def send(self, *frames):
        try:
            self.stream.sendall(b"".join(frames))
        except OSError:
            pass

    def head(self, pairs, stream=1, flags=END_STREAM | END_HEADERS):
        return frame(HEADERS, flags, stream, self.encoder.encode(pairs))

    def read(self):
        try:
            head = self.reader.read(9)
        except ConnectionError:
            head = b""
        if len(head) < 9:
            return None
        kind, flags, stream = struct.unpack(">BBI", head[3:])
        return kind, flags, stream, self.reader.read(int.from_bytes(head[:3], "big"))

    def outcome(self):
        """The next status, reset, GOAWAY, answer to a ping or close."""
        while got := self.read():
            kind, flags, stream, payload = got
            if kind == HEADERS:
                return stream, int(dict(self.decoder.decode(payload))[":status"])
            if kind == RST_STREAM:
                return "reset", int.from_bytes(payload, "big")
            if kind == GOAWAY:
                return "goaway", int.from_bytes(payload[4:8], "big")
            if kind == PING:
                return "pong", payload
        return "closed", None


class Http2(Case):
    def test_what_is_valid_is_served(self):
        proxy = self.proxy(f"GET,POST {HOST}")
        peer = Peer(proxy)
        self.assertEqual(peer.settings, {1: 4096, 3: 100, 4: 65535, 6: 65536})
        peer.send(frame(0xFA, 0, 0, b"unknown"), frame(PRIORITY, 0, 9, number(0) + b"\1"), frame(PING, 0, 0, b"12345678"))
        self.assertEqual(peer.outcome(), ("pong", b"12345678"))
        block = peer.encoder.encode(fields("/a", "POST", [("cookie", "a=1"), ("te", "trailers"), ("cookie", "b=2")]))
        peer.send(frame(HEADERS, 0, 1, block[:3]), frame(CONTINUATION, 0, 1), frame(CONTINUATION, END_HEADERS, 1, block[3:]),
                  frame(DATA, PADDED, 1, b"\2ab\0\0"), frame(DATA, 0, 1), frame(DATA, END_STREAM, 1, b"c"))
        self.assertEqual(peer.outcome(), (1, 200))
        self.assertEqual((origins.seen[0].body, origins.seen[0]["cookie"]), (b"abc", "a=1; b=2"))

    def test_errors_of_the_connection_end_it(self):
        proxy = self.proxy(f"ANY {HOST}/**")
        begun = lambda peer: peer.head(fields("/", "POST"), flags=END_HEADERS)
        cases = {
            "4.2 a frame above the size": (lambda peer: begun(peer) + frame(DATA, 0, 1, bytes(16385)), FRAME_SIZE_ERROR),
            "4.3 a block that cannot be decoded": (lambda peer: frame(HEADERS, 5, 1, b"\x80"), COMPRESSION_ERROR),
            "4.3 a table above the size": (lambda peer: frame(HEADERS, 5, 1, b"\x3f\xe2\x1f\x82"), COMPRESSION_ERROR),
            "4.3 a frame within a block": (lambda peer: peer.head(fields(), flags=0) + frame(PING, 0, 0, bytes(8)), PROTOCOL_ERROR),
            "5.1 data on an idle stream": (lambda peer: frame(DATA, 0, 1, b"x"), PROTOCOL_ERROR),
            "5.1 a reset of an idle stream": (lambda peer: frame(RST_STREAM, 0, 1, number(CANCEL)), PROTOCOL_ERROR),
            "5.1.1 an even stream": (lambda peer: peer.head(fields(), 2), PROTOCOL_ERROR),
            "6.1 data on stream 0": (lambda peer: frame(DATA, 0, 0, b"x"), PROTOCOL_ERROR),
            "6.1 too much padding": (lambda peer: begun(peer) + frame(DATA, PADDED, 1, b"\x09ab"), PROTOCOL_ERROR),
            "6.5 settings of an odd size": (lambda peer: frame(SETTINGS, 0, 0, b"abc"), FRAME_SIZE_ERROR),
            "6.5.2 a window above the most": (lambda peer: frame(SETTINGS, 0, 0, b"\0\4" + number(1 << 31)), FLOW_CONTROL_ERROR),
            "6.7 a short ping": (lambda peer: frame(PING, 0, 0, b"abc"), FRAME_SIZE_ERROR),
            "6.9 a window update of zero": (lambda peer: frame(WINDOW_UPDATE, 0, 0, number(0)), PROTOCOL_ERROR),
            "6.9.1 a window that overflows": (lambda peer: frame(WINDOW_UPDATE, 0, 0, number((1 << 31) - 1)), FLOW_CONTROL_ERROR),
            "6.10 a continuation of nothing": (lambda peer: frame(CONTINUATION, END_HEADERS, 1, b"\x82"), PROTOCOL_ERROR),
            "8.4 a push by the client": (lambda peer: begun(peer) + frame(PUSH_PROMISE, 4, 1, number(2) + b"\x82"), PROTOCOL_ERROR),
        }
        for name, (frames, code) in cases.items():
            with self.subTest(name):
                peer = Peer(proxy)
                peer.send(frames(peer))
                self.assertEqual([peer.outcome(), peer.outcome()], [("goaway", code), ("closed", None)])

    def test_a_malformed_request_is_reset_and_the_next_is_served(self):
        proxy = self.proxy(f"ANY {HOST}/**")
        peer = Peer(proxy)
        cases = [fields(more=[("Upper", "x")]), fields(more=[("connection", "close")]), fields(more=[("te", "gzip")]),
                 fields(more=[("transfer-encoding", "chunked")]), fields(more=[("x", "a\r\nHost: b")]), fields(more=[("x y", "a")]),
                 fields("/ HTTP/1.1\r\nX: y"), fields(method="GET /admin"), fields(""), fields()[1:], fields(more=[(":path", "/b")]),
                 [("x", "y"), *fields()], fields(more=[(":status", "200")]), fields(more=[("content-length", "1")]),
                 fields(method="CONNECT", more=[(":protocol", "websocket")])]
        for index, pairs in enumerate(cases):
            peer.send(peer.head(pairs, 2 * index + 1))
            self.assertEqual(peer.outcome(), ("reset", PROTOCOL_ERROR), pairs)
        peer.send(peer.head(fields("/long", "POST", [("content-length", "1")]), 97, END_HEADERS), frame(DATA, END_STREAM, 97, b"abc"))
        self.assertEqual(peer.outcome(), ("reset", PROTOCOL_ERROR))
        peer.send(peer.head(fields("/good"), 99))
        self.assertEqual(peer.outcome(), (99, 200))
        self.assertEqual([each.target for each in origins.seen if each.body or each.method == "GET"], ["/good"])
        proxy.record(reason="bad_request", inspected=True)

    def test_each_stream_is_judged_by_itself(self):
        peer = Peer(self.proxy(f"GET {HOST}/open/**", OTHER))
        peer.send(peer.head(fields("/open/a"), 1), peer.head(fields("/shut"), 3), peer.head(fields("/open/b", host=OTHER), 5),
                  peer.head(fields("/open/c", more=[("host", OTHER)]), 7), peer.head([(":method", "CONNECT"), (":authority", HOST)], 9))
        self.assertEqual(sorted(peer.outcome() for _ in range(5)), [(1, 200), (3, 403), (5, 403), (7, 403), (9, 400)])
        self.assert_seen("GET /open/a")

    def test_a_stalled_stream_holds_up_no_other_and_a_reset_reaches_the_origin(self):
        proxy = self.proxy(f"GET {HOST}")
        peer = Peer(proxy, port=8443, settings=b"\0\4" + number(100))
        peer.send(peer.head(fields("/noise/1000"), 1))
        self.assertEqual(peer.outcome(), (1, 200))
        peer.send(peer.head(fields("/small"), 3))
        self.assertEqual(peer.outcome(), (3, 200))
        origins.resets.clear()
        peer.send(frame(RST_STREAM, 0, 1, number(CANCEL)))
        eventually(lambda: origins.resets)
        self.assertLess(proxy.record(error="client_closed")["bytesDown"], 1 << 20)
        self.assertEqual(len(origins.connections), 1)

    def test_spaces_around_an_origins_value_do_not_reach_the_next_hop(self):
        peer = Peer(self.proxy(f"GET {HOST}"), port=8443)
        peer.send(peer.head(fields("/spaces")))
        heads = (dict(peer.decoder.decode(got[3])) for got in iter(peer.read, None) if got[0] == HEADERS)
        self.assertEqual([next(heads)["x-spaced"], next(heads)["x-late"]], ["a b", "c"])

    def test_a_field_that_is_never_indexed_stays_so_on_the_next_hop(self):
        peer = Peer(self.proxy(f"GET {HOST}"), port=8443)
        peer.send(peer.head(fields(more=[hpack.NeverIndexedHeaderTuple("x-secret", "a"), ("x-plain", "b")])))
        self.assertEqual(peer.outcome(), (1, 200))
        self.assertEqual({each[0]: each.indexable for each in origins.seen[0].fields[4:]}, {"x-secret": False, "x-plain": True})

    def test_te_is_an_option_of_the_connection_on_the_next_hop(self):
        peer = Peer(self.proxy(f"GET {HOST}"))
        peer.send(peer.head(fields(more=[("te", "trailers")])))
        self.assertEqual(peer.outcome(), (1, 200))
        self.assertEqual((origins.seen[0]["te"], origins.seen[0]["connection"]), ("trailers", "TE"))

    def test_an_origin_that_requires_http_1_1_gets_it(self):
        script = "".join(f"status {version} -d sent https://{HOST}:7443/{path}; " for version in ("--http1.1", "--http2")
                         for path in ("any", "http1/by-reset", "http1/by-goaway"))
        for flags in ([], ["--credential", f"KEY@{HOST}"]):
            origins.seen.clear()
            self.assertEqual(self.sandboxed(allow(f"POST {HOST}:7443") + flags, script, KEY="a-key-of-some-length").stdout, "200 " * 6)
            self.assertEqual([(each[":method"], each.body) for each in origins.seen], [("POST", b"sent"), (None, b"sent"), (None, b"sent")] * 2)

    def test_a_declined_request_is_sent_again_if_its_body_is_short(self):
        proxy = self.proxy(f"POST {HOST}:7443")
        for size, said in ((65536, "200"), (65537, "502 upstream_closed")):
            origins.connections.clear()
            client = proxy.client(port=7443)
            client.stream.sendall(f"POST /http1/by-reset HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {size}\r\n\r\n".encode())
            eventually(lambda: origins.connections)
            self.assertEqual(client.send(origins.NOISE[:size]), said)
        self.assertEqual([each.body for each in origins.seen], [origins.NOISE[:65536]])

    def test_the_limits(self):
        proxy = self.proxy(f"GET,POST {HOST}")
        peer = Peer(proxy, port=8443)
        peer.send(*[peer.head(fields("/", "POST"), 2 * index + 1, END_HEADERS) for index in range(101)])
        self.assertEqual(peer.outcome(), ("reset", REFUSED_STREAM))

        peer = Peer(proxy)  # A few bytes name one large entry of the table again and again.
        peer.send(peer.head(fields(more=[("x", "y" * 3000)] * 5000)))
        self.assertEqual(peer.outcome(), ("reset", CALM))
        proxy.record(reason="head_too_large")

        peer = Peer(proxy)
        for first in range(1, 10000, 200):  # Streams that are reset as soon as they begin.
            peer.send(*[peer.head(fields("/reset"), stream) + frame(RST_STREAM, 0, stream, number(CANCEL))
                        for stream in range(first, first + 200, 2)])
        self.assertEqual(peer.outcome()[0], "goaway")

        peer = Peer(proxy)
        peer.send(frame(HEADERS, 0, 1), *[frame(CONTINUATION, 0, 1, b"\0\1x\1y" * 3000)] * 1000)
        self.assertIn(peer.outcome()[0], ("reset", "goaway", "closed"))

        peer = Peer(proxy)
        peer.send(peer.head(fields("/still-served")))
        self.assertEqual(peer.outcome(), (1, 200))
        self.assertLess(sum(each.target == "/reset" for each in origins.seen), 100)
        if "sanitizer" not in proxy.messages.read_text():
            self.assertLess(peak_bytes(proxy.process.pid), 64 << 20)
