"""Stand-ins for the services that the examples name, on the test network's host. Each request is noted in the file `seen`.

HTTPS has git's own server for the repositories in `served`, the files there, and otherwise a greeting. PostgreSQL's port
greets a client with an error.
"""
import socketserver
import ssl
import struct
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SERVED = Path("served").resolve()


class Web(BaseHTTPRequestHandler):
    def answer(self):
        key = self.headers["authorization"] or self.headers["x-api-key"] or ""
        with open("seen", "a") as seen:
            print(self.command, self.headers["host"] + self.path, key, file=seen)
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        path, _, query = self.path.partition("?")
        file = SERVED / (path[1:] + ("index.html" if path.endswith("/") else ""))
        if "git-receive-pack" in self.path and not key:
            reply = b"401 Unauthorized\r\nWWW-Authenticate: Basic realm=git\r\n\r\n"
        elif "-pack" in self.path:
            variables = {"GIT_PROJECT_ROOT": SERVED, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "tester", "PATH_INFO": path,
                         "QUERY_STRING": query, "REQUEST_METHOD": self.command, "CONTENT_TYPE": self.headers["content-type"] or ""}
            reply = b"200 OK\r\n" + subprocess.run(["/usr/bin/git", "http-backend"], env=variables, input=body, stdout=subprocess.PIPE).stdout
        else:
            reply = b"200 OK\r\nContent-Type: text/html\r\n\r\n"
            reply += file.read_bytes() if file.is_file() else f"hello from {self.headers['host']}\n".encode()
        head, _, content = reply.partition(b"\r\n\r\n")
        self.wfile.write(b"HTTP/1.1 %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s" % (head, len(content), content))

    do_GET = do_POST = answer


class Database(socketserver.BaseRequestHandler):
    def handle(self):
        while len(self.request.recv(1024)) == 8:  # A request for encryption.
            self.request.sendall(b"N")
        error = b"SFATAL\0Mhello from the database\0\0"
        self.request.sendall(b"E" + struct.pack("!I", len(error) + 4) + error)


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("origins.pem", "origins.key")
web = ThreadingHTTPServer(("", 443), Web)
web.socket = tls.wrap_socket(web.socket, server_side=True, do_handshake_on_connect=False)
threading.Thread(target=socketserver.ThreadingTCPServer(("", 5432), Database).serve_forever).start()
web.serve_forever()
