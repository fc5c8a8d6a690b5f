"""Servers on the test network's host, which every name that begins with `host` leads to.

HTTP/1.1 is on ports 80 and 443, HTTP/2 on 8443, and either on 7443. They share their routes, and note each request in `seen`.
"""
import base64
import gzip
import hashlib
import json
import random
import select
import socket
import ssl
import subprocess
import threading
import time
import urllib.parse
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import h2.config
import h2.connection
import h2.errors
import h2.events
import h2.exceptions

ADDRESS = "192.0.2.2"
HOME = Path.home()
CA = HOME / "origin-ca.pem"
GIT = HOME / "git"
FILES = HOME / "files"
NOISE = random.Random(1).randbytes(1 << 20)
seen = []
resets = []
connections = []
go_on = threading.Event()


@dataclass
class Request:
    method: str
    target: str
    fields: list
    body: bytes = b""
    trailers: list = field(default_factory=list)
    size: int = 0
    checksum: int = 0

    def __getitem__(self, name):
        return next((value for each, value in self.fields if each.lower() == name), None)

    def take(self, piece):
        self.size += len(piece)
        self.checksum = zlib.crc32(piece, self.checksum)
        if not self.target.startswith("/count"):
            self.body += piece


def openssl(words):
    subprocess.run(["openssl", *words.split()], cwd=HOME, check=True, capture_output=True)


def make_certificates():
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for name in ("origin-ca", "operator"):
        openssl(f"{new} -subj /CN={name} -addext keyUsage=critical,keyCertSign -keyout {name}.key -out {name}.pem")
    openssl(f"{new} -subj /CN=origin -CA origin-ca.pem -CAkey origin-ca.key -addext basicConstraints=CA:FALSE "
            f"-addext subjectAltName=DNS:*.example.test,IP:{ADDRESS} -keyout origin.key -out origin.pem")


def tls(*protocols):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(HOME / "origin.pem", HOME / "origin.key")
    context.set_alpn_protocols(protocols)
    return context


def slowly(data):
    for at in range(len(data)):
        time.sleep(0.002)
        yield data[at:at + 1]


def echo(request, how):
    """The request's key, in some framing or coding."""
    key = (request["x-api-key"] or request["authorization"]).encode()
    text = b"<" + key + b">"
    codings = {"base64": base64.b64encode(text), "url": urllib.parse.quote(text).encode(), "hex": text.hex().encode(),
               "json": json.dumps(text.decode()).replace("/", "\\/").encode(), "utf16": text.decode().encode("utf-16-le")}
    if how == "fields":
        return 200, [("x-echo", key.decode())], [b"ok"], [("x-late", key.decode())]
    if how in ("gzip", "deflate"):
        return 200, [("content-encoding", how)], slowly((gzip if how == "gzip" else zlib).compress(text)), []
    if how == "br":
        return 200, [("content-encoding", how)], [text], []
    if how == "long":
        return 200, [("content-encoding", "gzip")], [gzip.compress((b"." * 65521 + text) * 100)], []
    return 200, [("content-length", str(len(text)))] if how == "length" else [], slowly(codings.get(how, text)), []


def git_backend(request):
    path, _, query = request.target.partition("?")
    variables = {"GIT_PROJECT_ROOT": GIT, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "tester", "PATH_INFO": path,
                 "QUERY_STRING": query, "REQUEST_METHOD": request.method, "CONTENT_TYPE": request["content-type"] or "",
                 "HTTP_CONTENT_ENCODING": request["content-encoding"] or "", "GIT_PROTOCOL": request["git-protocol"] or ""}
    said = subprocess.run(["/usr/bin/git", "http-backend"], env=variables, input=request.body, capture_output=True).stdout
    head, _, body = said.partition(b"\r\n\r\n")
    fields = dict(line.lower().split(": ", 1) for line in head.decode().splitlines())
    return int(fields.pop("status", "200")[:3]), list(fields.items()), [body], []


def events():
    yield b"data: first\n\n"
    yield b"data: second\n\n" if go_on.wait(60) else b"data: late\n\n"


def respond(request):
    """The status, the fields, the pieces of the body and the trailers."""
    seen.append(request)
    path = request.target.partition("?")[0]
    first, _, rest = path[1:].partition("/")
    if first == "echo":
        return echo(request, rest)
    if first == "private" and request["authorization"] is None:
        return 401, [("www-authenticate", 'Basic realm="git"')], [b""], []
    if first in ("acme", "stranger", "private"):
        return git_backend(request)
    if first == "events":
        return 200, [("content-type", "text/event-stream")], events(), []
    if first == "noise":
        return 200, [], (NOISE for _ in range(int(rest))), []
    if first == "count":
        return 200, [], [str(request.size).encode()], []
    if first == "trailers":
        return 200, [], [b"body"], [("grpc-status", "0")]
    if first == "spaces":
        return 200, [("x-spaced", " a b\t")], [b""], [("x-late", "c ")]
    if first == "files":
        file = FILES / rest / "index.html" if path.endswith("/") else FILES / rest
        kind = "text/html" if file.suffix == ".html" else "application/octet-stream"
        return (200, [("content-type", kind)], [file.read_bytes()], []) if file.is_file() else (404, [], [b""], [])
    body = f"{request.method} {request.target} arrived".encode()
    return 200, [("content-length", str(len(body))), ("alt-svc", 'h3=":443"')], [body], []


def frame(first_byte, payload):
    return bytes([first_byte, len(payload)]) + payload


class Http1(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.serve
        raise AttributeError(name)

    def read_body(self, request):
        left = int(request["content-length"] or 0)
        while left and (piece := self.rfile.read(min(left, 1 << 20))):
            request.take(piece)
            left -= len(piece)
        while request["transfer-encoding"] and (size := int(self.rfile.readline(), 16)):
            request.take(self.rfile.read(size))
            self.rfile.readline()
        while request["transfer-encoding"] and (line := self.rfile.readline().strip()):
            request.trailers.append(tuple(line.decode().split(": ", 1)))

    def websocket(self, request):
        """Sends the request's key in three frames, with a ping among them, and then echoes one short message."""
        seen.append(request)
        proof = hashlib.sha1((request["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").encode()).digest()
        self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                         b"Sec-WebSocket-Accept: " + base64.b64encode(proof) + b"\r\n\r\n")
        key = (request["x-api-key"] or "no key").encode()
        for piece in slowly(frame(0x01, key[:20]) + frame(0x89, key) + frame(0x00, key[20:30]) + frame(0x80, key[30:])):
            self.wfile.write(piece)
        while len(head := self.rfile.read(6)) == 6:
            payload = bytes(byte ^ head[2 + at % 4] for at, byte in enumerate(self.rfile.read(head[1] & 0x7F)))
            if head[0] != 0x8A:
                self.wfile.write(frame(head[0], payload))
            if head[0] == 0x88:
                break
        self.close_connection = True

    def serve(self):
        request = Request(self.command, self.requestline.split()[1], self.headers.items())
        if request["upgrade"] == "websocket":
            return self.websocket(request)
        if request.target == "/switch":
            return self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: h2c\r\nConnection: Upgrade\r\n\r\n")
        if self.command != "GET":  # As many servers do, it takes the body of a GET for the next request.
            self.read_body(request)
        status, fields, pieces, trailers = respond(request)
        is_chunked = "content-length" not in dict(fields)
        self.send_response(status)
        for name, value in fields + [("transfer-encoding", "chunked")] * is_chunked:
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        for piece in filter(None, pieces):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece) if is_chunked else piece)
        if is_chunked:
            self.wfile.write(("0\r\n" + "".join(f"{name}: {value}\r\n" for name, value in trailers) + "\r\n").encode())
        self.close_connection |= request.target == "/then-close"


class Http1Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, port, context=None):
        super().__init__((ADDRESS, port), Http1)
        self.context = context

    def finish_request(self, client, address):
        connections.append(address)
        with self.context.wrap_socket(client, server_side=True) if self.context else client as stream:
            if self.context and stream.selected_alpn_protocol() == "h2":
                return Http2(stream).serve()
            super().finish_request(stream, address)

    def handle_error(self, *_):
        pass


class Http2:
    """One thread reads and writes the socket, and each response is made on a thread of its own."""

    def __init__(self, stream):
        self.stream = stream
        self.state = h2.connection.H2Connection(h2.config.H2Configuration(False, header_encoding="utf-8", normalize_outbound_headers=False))
        self.turn = threading.Condition()
        self.requests = {}

    def flush(self):
        self.stream.setblocking(True)
        self.stream.sendall(self.state.data_to_send())

    def answer(self, number, request):
        status, fields, pieces, trailers = respond(request)
        try:
            with self.turn:
                self.state.send_headers(number, [(":status", str(status)), *fields])
            for piece in pieces if request.method != "HEAD" else []:
                while piece:
                    with self.turn:
                        self.turn.wait_for(lambda: self.state.local_flow_control_window(number) > 0)
                        size = min(self.state.local_flow_control_window(number), 16384)
                        self.state.send_data(number, piece[:size])
                        self.flush()
                    piece = piece[size:]
            with self.turn:
                self.state.send_headers(number, trailers, end_stream=True) if trailers else self.state.end_stream(number)
                if request.target == "/then-close":
                    self.state.close_connection()
                self.flush()
        except (h2.exceptions.H2Error, OSError):
            pass

    def take(self, event):
        if isinstance(event, h2.events.RequestReceived):
            fields = dict(event.headers)
            self.requests[event.stream_id] = Request(fields[":method"], fields[":path"], event.headers)
        elif isinstance(event, h2.events.DataReceived):
            self.requests[event.stream_id].take(event.data)
            self.state.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, h2.events.TrailersReceived):
            self.requests[event.stream_id].trailers = event.headers
        elif isinstance(event, h2.events.StreamEnded) and self.requests[event.stream_id].target == "/http1/by-reset":
            self.state.reset_stream(event.stream_id, h2.errors.ErrorCodes.HTTP_1_1_REQUIRED)
        elif isinstance(event, h2.events.StreamEnded) and self.requests[event.stream_id].target == "/http1/by-goaway":
            self.state.close_connection(h2.errors.ErrorCodes.HTTP_1_1_REQUIRED, last_stream_id=0)
        elif isinstance(event, h2.events.StreamEnded):
            threading.Thread(target=self.answer, args=(event.stream_id, self.requests.pop(event.stream_id)), daemon=True).start()
        elif isinstance(event, h2.events.StreamReset):
            resets.append(event.stream_id)

    def serve(self):
        self.state.initiate_connection()
        self.flush()
        while self.stream.pending() or select.select([self.stream], [], []):
            with self.turn:
                self.stream.setblocking(False)
                try:
                    data = self.stream.recv(65536)
                except ssl.SSLWantReadError:
                    continue
                if not data:
                    return
                for event in self.state.receive_data(data):
                    self.take(event)
                self.flush()
                self.turn.notify_all()


def serve_http2(listener):
    def serve_one(client):
        try:
            with context.wrap_socket(client, server_side=True) as stream:
                Http2(stream).serve()
        except (h2.exceptions.H2Error, OSError):
            pass

    context = tls("h2")
    while True:
        client, address = listener.accept()
        connections.append(address)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=serve_one, args=(client,), daemon=True).start()


def start():
    make_certificates()
    FILES.mkdir()
    for server in (Http1Server(80), Http1Server(443, tls("http/1.1")), Http1Server(7443, tls("h2", "http/1.1"))):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    threading.Thread(target=serve_http2, args=(socket.create_server((ADDRESS, 8443), backlog=1024),), daemon=True).start()
