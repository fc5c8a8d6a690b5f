"""What is decrypted, and that the origin acts on nothing but what was judged."""
import contextlib
import socket
import ssl
import struct

import origins
from support import HOME, HOST, OTHER, URL, Case, Client, eventually, records_in


class Requests(Case):
    def test_every_request_on_a_connection_is_judged(self):
        proxy = self.proxy(f"GET,HEAD {HOST}", f"POST {HOST}/v1/*/items/**", f"!ANY {HOST}/admin/**")
        client = proxy.client()
        self.assertEqual([client.ask(line) for line in ("GET /a", "POST /a", "POST /v1/x/items/y/z?q=1", "GET /admin", "HEAD /b")],
                         ["200", "403 request_not_listed", "200", "403 excepted", "200"])
        self.assert_seen("GET /a", "POST /v1/x/items/y/z?q=1", "HEAD /b")
        self.assertEqual(len(origins.connections), 1)
        proxy.record(method="HEAD")
        self.assertEqual([(each["method"], each["decision"], each["rule"] and each["rule"][-2:], each["inspected"], "path" in each)
                          for each in records_in(proxy.audit)],
                         [("GET", "allow", ":1", True, False), ("POST", "deny", None, True, False), ("POST", "allow", ":2", True, False),
                          ("GET", "deny", ":3", True, False), ("HEAD", "allow", ":1", True, False)])

    def test_an_exception_for_an_address_covers_the_names_that_resolve_there(self):
        address = socket.gethostbyname(HOST)
        client = self.proxy(f"ANY {HOST}", f"!POST {address}:443/admin/**").client()
        self.assertEqual([client.ask(line) for line in ("POST /a", "POST /admin/x", "GET /admin/x")], ["200", "403 excepted", "200"])
        self.assert_seen("POST /a", "GET /admin/x")

    def test_such_an_exception_refuses_a_name_that_is_not_inspected(self):
        address = socket.gethostbyname(HOST)
        for excepted, answer in ((address, "403 not_inspectable"), ("10.0.0.0/8", "200")):
            client = Client(self.proxy(HOST, f"!POST {excepted}").connect())
            self.assertEqual(client.ask(f"POST http://{HOST}/"), answer)
        self.assert_seen("POST /")

    def test_a_record_has_the_path_only_if_asked_and_never_the_query(self):
        proxy = self.proxy(f"GET {HOST}", flags=["--audit-paths"])
        proxy.client().ask('GET /a"b?token=hidden')
        self.assertEqual(proxy.record(method="GET")["path"], '/a"b')
        self.assertNotIn("hidden", proxy.audit.read_text())

    def test_each_way_in_is_judged(self):
        proxy = self.proxy(f"GET {HOST}")
        socks = proxy.connect()
        socks.sendall(b"\5\1\0\5\1\0\3" + bytes([len(HOST)]) + HOST.encode() + struct.pack(">H", 80))
        eventually(lambda: len(socks.recv(12, socket.MSG_PEEK)) == 12)
        socks.recv(12)
        for client, start in ((Client(proxy.connect()), f"http://{HOST}"), (Client(proxy.tunnel(f"{HOST}:80")), ""), (Client(socks), "")):
            self.assertEqual([client.ask(f"{method} {start}/x") for method in ("PUT", "GET", "PUT")],
                             ["403 request_not_listed", "200", "403 request_not_listed"])
        self.assert_seen(*["GET /x"] * 3)

    def test_only_a_host_that_needs_it_is_decrypted(self):
        proxy = self.proxy(f"GET {HOST}", f"GET {OTHER}", OTHER)
        origin = ssl.create_default_context(cafile=origins.CA)
        self.assertEqual(Client(origin.wrap_socket(proxy.tunnel(f"{OTHER}:443"), server_hostname=OTHER)).ask("POST /", host=OTHER), "200")
        with self.assertRaises(ssl.SSLCertVerificationError):
            origin.wrap_socket(proxy.tunnel(), server_hostname=HOST)
        proxy.record(host=HOST, error="certificate_rejected")

    def test_a_path_that_servers_read_differently_is_refused(self):
        proxy = self.proxy(f"GET {HOST}/public/**", f"POST {HOST}", f"!POST {HOST}/admin/**")
        client = proxy.client()
        for path in ("/public/../admin", "/public/%2e%2E/admin", "/public/..%2fadmin", "/public/..;/admin", "/public/..\\admin",
                     "/public/%5c../x", "/public/%252e%252e/admin", "/public/%c0%ae%c0%ae/x", "/public/x%00", "/public/%u002e",
                     "/public/%ef%bc%8e%ef%bc%8e/x", "/public%2Fx", "//public/x", "/public/.%20/x", "/public/x#/../../admin"):
            self.assertEqual(client.ask(f"GET {path}"), "403 ambiguous_path", path)
        for path in ("//admin", "/admin;x/y", "/admin%2Fy", "/;x/admin", "/./admin", "/admin%3F/y"):
            self.assertEqual(client.ask(f"POST {path}"), "403 ambiguous_path", path)
        for path in ("/ADMIN/y", "/%61dmin", "/admin./y", "/admin/"):
            self.assertEqual(client.ask(f"POST {path}"), "403 excepted", path)
        self.assertEqual(client.ask("GET /public/x", "X-Original-URL: /admin\r\n"), "403 ambiguous_path")
        self.assert_seen()
        honest = ["/public/@scope%2fname", "/public/a;v=1", "/public/a//b", "/public/C%23", "/public/caf%C3%A9%2520?next=../x"]
        self.assertEqual([client.ask(f"GET {path}") for path in honest], ["200"] * len(honest))
        self.assert_seen(*[f"GET {path}" for path in honest])

    def test_a_method_that_is_asked_for_in_place_of_the_real_one_is_judged_too(self):
        client = self.proxy(f"GET,POST,PATCH {HOST}", f"ANY {HOST}/any", f"!DELETE {HOST}/any").client()
        for line, fields in (("POST /", "X-HTTP-Method-Override: DELETE\r\n"), ("POST /", "X_Http_Method: delete\r\n"),
                             ("POST /?a&%5Fmethod=DELETE", ""), ("get /", "")):
            self.assertEqual(client.ask(line, fields), "403 request_not_listed", line + fields)
        self.assertEqual(client.ask("delete /any"), "403 excepted")
        self.assertEqual(client.ask("POST /", "X-HTTP-Method-Override: PATCH\r\n"), "200")
        chunked = f"POST /t HTTP/1.1\r\nHost: {HOST}\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-Http-Method: DELETE\r\nSum: 1\r\n\r\n"
        self.assertEqual(client.send(chunked), "200")
        self.assert_seen("POST /", "POST /t")
        self.assertEqual(origins.seen[1].trailers, [("Sum", "1")])

    def test_target_server_name_and_host_must_agree(self):
        proxy = self.proxy(f"GET {HOST}", OTHER)
        client = proxy.client()
        self.assertEqual(client.ask("GET /", host=OTHER), "403 host_mismatch")
        self.assertEqual(client.ask("GET /", host=f"{HOST}:8443"), "403 host_mismatch")
        self.assertEqual(client.ask(f"GET https://{OTHER}/"), "403 host_mismatch")
        self.assertEqual(proxy.client(name=OTHER, checks_name=False).ask("GET /"), "403 host_mismatch")
        self.assertEqual(Client(proxy.connect()).ask(f"GET http://{HOST}/", host=OTHER), "403 host_mismatch")
        self.assertEqual(proxy.client().ask("GET /", f"Host: {OTHER}\r\n"), "400 bad_request")
        # The two names have one server, so a tunnel to the other would be a way around the rule.
        with self.assertRaises(OSError):
            ssl.create_default_context(cafile=origins.CA).wrap_socket(proxy.tunnel(f"{OTHER}:443"), server_hostname=HOST)
        proxy.record(reason="sni_mismatch", helloReason="host_mismatch")
        self.assert_seen()
        self.assertEqual(client.ask("GET /", f"X-Forwarded-Host: {OTHER}\r\n", host=HOST.upper() + ".:443"), "200")
        self.assertEqual(origins.seen[0].fields, [("Host", f"{HOST}:443")])

    def test_no_request_hides_in_another(self):
        proxy = self.proxy(f"GET,POST {HOST}/open")
        hidden = f"DELETE /hidden HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()
        self.assertEqual(proxy.client().ask("GET /open", body=hidden), "200")
        self.assertEqual(proxy.client().ask("POST /open", "Transfer-Encoding: chunked\r\n", b"0\r\n\r\n" + hidden), "400 bad_request")
        self.assertEqual(proxy.client().ask("POST /open", "Connection: Content-Length\r\n", hidden), "200")
        self.assertEqual(proxy.client().ask("GET /open"), "200")
        self.assert_seen("GET /open", "POST /open", "GET /open")

    def test_nothing_but_http_passes(self):
        proxy = self.proxy(f"ANY {HOST}/**")
        for stream in (proxy.tunnel(), proxy.secure()):
            self.assertEqual(Client(stream).send("SSH-2.0-OpenSSH_9.2\r\n"), "400 bad_request")
        self.assertEqual(proxy.client().ask(f"CONNECT {OTHER}:22"), "400 bad_request")
        self.assertEqual(origins.connections, [])
        client = proxy.client()
        self.assertEqual(client.ask("GET /", "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: \r\n"), "200")
        self.assertEqual(origins.seen[0].fields, [("Host", HOST)])
        self.assertIsNone(client.response.getheader("alt-svc"))
        self.assertEqual(client.ask("GET /switch"), "502 bad_response")

    def test_the_origin_must_prove_who_it_is(self):
        proxy = self.proxy("GET .example.test", "GET host.test", f"GET {origins.ADDRESS}")
        self.assertIn("arrived", proxy.curl(URL).stdout)
        self.assertIn("arrived", proxy.curl(f"https://{origins.ADDRESS}").stdout)
        self.assertIn("hello from", proxy.curl("https://example.test").stdout)  # The system's bundle vouches for this one.
        self.assertRegex(proxy.curl("https://host.test").stdout, "origin_not_trusted.*hostname mismatch")
        self.assert_seen("GET /", "GET /")
        ran = self.postern("run", "--allow", f"GET {HOST}", "--allow-private", HOST, "--", "curl", "-sk", URL)
        self.assertRegex(ran.stdout, "origin_not_trusted.*unable to get local issuer")
        self.assertRegex(ran.stderr, "origin_not_trusted.*--ca")
        self.assert_seen("GET /", "GET /")

    def test_the_tiers_hold_for_an_inspected_host(self):
        proxy = self.proxy("GET .example.test")
        self.assertIn("ssrf_floor", proxy.curl("https://metadata.example.test").stdout)
        self.assertIn("hello from", proxy.curl("https://www.example.test").stdout)

    def test_a_reload_ends_what_it_forbids_and_nothing_else(self):
        proxy = self.proxy(f"GET {HOST}", OTHER)
        streams = {path: proxy.secure() for path in ("/events/kept", "/events/barred")}
        for path, stream in streams.items():
            stream.sendall(f"GET {path} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
            eventually(lambda: b"first" in stream.recv(4096))
        opaque = Client(proxy.tunnel(f"{OTHER}:80"))
        self.assertEqual(opaque.ask("POST /", host=OTHER), "200")
        proxy.reload(f"GET {HOST}/events/kept", OTHER, f"!POST {OTHER}")
        proxy.record(host=HOST, reason="request_not_listed")
        proxy.record(host=OTHER, reason="request_not_listed")
        origins.go_on.set()
        self.assertIn(b"second", streams["/events/kept"].recv(4096))
        with self.assertRaises(OSError):
            opaque.ask("POST /")
        with contextlib.suppress(ConnectionResetError):
            self.assertEqual(streams["/events/barred"].recv(4096), b"")

    def test_a_budget_counts_inspected_bytes(self):
        proxy = self.proxy(f"ANY {HOST}/**", flags=["--upload-budget", "100K"])
        self.assertEqual(proxy.client().ask("POST /count", body=bytes(60000)), "200")
        self.assertEqual(proxy.client().ask("POST /count", body=bytes(60000)), "403 over_budget")

    def test_a_grant_may_have_such_rules(self):
        self.postern("grant", "keygen", "key")
        token = self.postern("grant", "sign", "--key", "key", "--run", "job", "--allow", f"GET {HOST}/a").stdout.strip()
        login, flags = f"Proxy-Authorization: Bearer {token}\r\n", ["--grant-key", self.folder / "key.pub"]
        proxy = self.proxy(OTHER, flags=flags)
        client = proxy.client(fields=login)
        self.assertEqual([client.ask("GET /a"), client.ask("GET /b")], ["200", "403 request_not_listed"])
        proxy.record(run="job", reason="request_not_listed")
        plain = Client(proxy.connect())
        self.assertEqual([plain.ask(f"GET http://{HOST}/a", fields) for fields in (login, "")], ["200", "403 not_listed"])
        self.folder /= "second"
        self.folder.mkdir()
        without = self.proxy(OTHER, flags=flags, has_authority=False)
        self.assertEqual(Client(without.connect()).ask(f"CONNECT {HOST}:443", login), "407 grant_invalid")

    def test_a_proxy_without_an_authority_takes_no_such_rule(self):
        self.assertIn("--inspect-cert", self.postern("proxy", "--allow", f"GET {HOST}", status=2).stderr)
        proxy = self.proxy("@go", HOST, has_authority=False)
        self.assertEqual(Client(proxy.connect()).ask("CONNECT storage.googleapis.com:443"), "403 not_listed")
        proxy.reload(HOST, f"!POST {HOST}")
        eventually(lambda: Client(proxy.connect()).ask(f"CONNECT {HOST}:443") == "403 allowlist_error")

    def test_an_authority_that_cannot_sign_is_refused(self):
        for certificate, key, words in (("origin", "origin", "may not sign"), ("operator", "origin", "is not the key")):
            ran = self.postern("proxy", "--allow", HOST, "--inspect-cert", HOME / f"{certificate}.pem", "--inspect-key", HOME / f"{key}.key", status=2)
            self.assertIn(words, ran.stderr)

    def test_a_stop_lets_a_request_finish(self):
        proxy = self.proxy(f"GET {HOST}")
        stream, idle = proxy.secure(), proxy.client()
        idle.ask("GET /")
        stream.sendall(f"GET /events HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
        eventually(lambda: b"first" in stream.recv(4096))
        proxy.process.terminate()
        self.assertEqual(idle.stream.recv(1), b"")
        origins.go_on.set()
        self.assertIn(b"second", stream.recv(4096))
        self.assertEqual(proxy.process.wait(), 0)

    def test_through_a_parent_proxy(self):
        parent = self.proxy(HOST, has_authority=False)
        flags = ["--parent", f"http://127.0.0.1:{parent.port}", "--parent-resolves", "--allow", f"GET {HOST}"]
        self.assertEqual(self.sandboxed(flags, f"status {URL}; status http://{HOST}; status -X PUT {URL}").stdout, "200 200 403 ")
        parent.record(method="CONNECT")
        parent.record(method="GET")
