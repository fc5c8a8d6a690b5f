#pragma once

namespace postern::test {

// A small web app in Python. It listens on $PORT at the address that is its argument.
inline constexpr const char* site_program = R"python(
import base64
import hashlib
import os
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SCRIPT = b"""
const say = text => document.querySelector('h1').append(text);
say('script');
const events = new EventSource('/events');
events.onmessage = event => {
  events.close();
  say(' ' + event.data);
  new WebSocket(`ws://${location.host}/socket`).onmessage = message => {
    say(' ' + message.data);
    fetch('/report', {method: 'POST', body: location.hostname.slice(32) + ' ' + document.body.innerText});
  };
};
"""
reports = []


class Site(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def reply(self, body, status=200, **fields):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), "Content_Type": "text/html", **fields}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reports.append(body)
        self.reply(body)

    def do_GET(self):
        if self.path == "/events":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: event\n\n")
            self.rfile.read(1)
        elif self.path == "/socket":
            key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
            accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
            self.wfile.write(
                b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                b"Sec-WebSocket-Accept: " + accept + b"\r\n\r\n\x81\x06socket"
            )
            self.wfile.write(self.rfile.read(4))
            self.close_connection = True
        elif self.path == "/greedy":
            self.reply(b"", Connection="keep-alive")
            reports.append(b"after: " + self.rfile.read())
        elif self.path == "/garbage":
            self.wfile.write(b"CONNECT example.test:80 HTTP/1.1\r\n\r\n")
        elif self.path == "/silent":
            self.close_connection = True
        elif self.path == "/hang":
            self.reply(b"")
            Site.do_GET = lambda _: time.sleep(100)
        elif self.path == "/moved":
            self.reply(b"", 302, Location="/there")
        elif self.path == "/reports":
            self.reply(b"\n".join(reports))
        elif self.path == "/app.js":
            self.reply(SCRIPT, Content_Type="text/javascript")
        else:
            self.reply(f"<h1></h1><script src=/app.js></script><!-- {self.path} -->".encode())


ThreadingHTTPServer.address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
ThreadingHTTPServer((sys.argv[1], int(os.environ["PORT"])), Site).serve_forever()
)python";

}  // namespace postern::test
