"""A key that the workload uses, and never sees."""
import base64
import json
import os
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import jsonschema

import origins
from protocols_test import GRPC_CLIENT, WEBSOCKET_CLIENT, start_grpc_server
from support import CONF, HOST, NETWORK, OTHER, URL, URL2, Case, allow, eventually

KEY = "sk-ant-api03-" + "Real/Value+9_" * 4
FOREIGN = "sk-ant-api03-" + "SomebodyElse" * 4
FLAGS = ["--credential", f"KEY@{HOST}", *allow(HOST, f"GET {OTHER}")]


def descendants(pid):
    children = [int(each) for each in subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True).stdout.split()]
    return children + [each for child in children for each in descendants(child)]


class Credentials(Case):
    def with_key(self, script, flags=FLAGS, key=KEY):
        ran = self.sandboxed(flags, 'echo "$KEY"; ' + script, KEY=key)
        self.assertNotIn(key[-20:], ran.stdout + ran.stderr)
        self.placeholder, _, rest = ran.stdout.partition("\n")
        self.said = ran.stderr
        return rest

    def test_the_value_takes_the_placeholders_place_only_in_fields_to_its_host_over_tls(self):
        self.with_key(f"""curl -sf -H "x-api-key: $KEY" -d "env: $KEY" "{URL}/?k=$KEY"; curl -sf -H "Authorization: Bearer $KEY" {URL2}
            curl -sf -u "me:$KEY" {URL}; curl -sf --noproxy '*' -H "x-api-key: $KEY" {URL}; curl -sf -H "x-api-key: $KEY" -x "socks5h://${{https_proxy#*//}}" {URL}
            curl -sf -H "x-api-key: $KEY" https://{OTHER}; curl -sf -H "x-api-key: $KEY" http://{HOST}""")
        first, bearer, basic, transparent, socks, other, plain = origins.seen
        self.assertRegex(self.placeholder, rf"^sk-ant-api03-\S{{{len(KEY) - 13}}}$")
        self.assertEqual((first["x-api-key"], first.body.decode(), first.target), (KEY, f"env: {self.placeholder}", f"/?k={self.placeholder}"))
        self.assertEqual([bearer["authorization"], basic["authorization"]], ["Bearer " + KEY, "Basic " + base64.b64encode(f"me:{KEY}".encode()).decode()])
        self.assertEqual([each["x-api-key"] for each in (transparent, socks, other, plain)], [KEY, KEY, self.placeholder, self.placeholder])

    def test_the_value_is_in_no_trace(self):
        self.with_key(f"""for how in '' '-X TRACE' '-H X-HTTP-Method-Override:trace'; do curl -sf $how -H "x-api-key: $KEY" {URL}; done""")
        self.assertEqual([each["x-api-key"] for each in origins.seen], [KEY, self.placeholder, self.placeholder])

    def test_the_value_is_in_no_table_of_compressed_fields(self):
        self.with_key(f"""curl -sf -H "x-api-key: $KEY" -H 'x-plain: a' {URL2}""")
        may_be_indexed = {each[0]: each.indexable for each in origins.seen[0].fields}
        self.assertEqual((may_be_indexed["x-api-key"], may_be_indexed["x-plain"]), (False, True))

    def test_an_origin_that_cannot_prove_itself_gets_nothing(self):
        said = self.with_key('curl -s -H "x-api-key: $KEY" https://host.test', ["--credential", "KEY@host.test", *allow("host.test")])
        self.assertIn("origin_not_trusted", said)
        self.assert_seen()

    def test_an_echo_comes_back_as_the_placeholder(self):
        ways = ["length", "chunks", "gzip", "deflate", "base64", "url", "hex", "json", "utf16"]
        for url in (URL, URL2):
            said = self.with_key(f"""for way in {" ".join(ways)}; do curl -sSf --compressed -H "x-api-key: $KEY" {url}/echo/$way; echo; done
                curl -sSf -u "me:$KEY" {url}/echo/chunks; echo; curl -sSf -H "x-api-key: $KEY" {url}/echo/long | tr -d .; echo
                curl -sS -H "x-api-key: $KEY" {url}/echo/br; curl -sSf -D- -H "x-api-key: $KEY" {url}/echo/fields""").split("\n")
            text = f"<{self.placeholder}>"
            got = dict(zip(ways + ["basic", "long", "br"], said))
            self.assertEqual([got[way] for way in ways[:4]], [text] * 4)
            self.assertEqual([base64.b64decode(got["base64"]).decode(), urllib.parse.unquote(got["url"]), bytes.fromhex(got["hex"]).decode(),
                              json.loads(got["json"]), got["utf16"].replace("\0", "")], [text] * 5)
            self.assertEqual(base64.b64decode(got["basic"][7:-1]).decode(), "me:" + self.placeholder)
            self.assertEqual(got["long"], text * 100)
            self.assertIn("bad_response", got["br"])
            self.assertLessEqual({f"x-echo: {self.placeholder}", f"okx-late: {self.placeholder}"}, set(said))
        self.assertEqual({each["accept-encoding"] for each in origins.seen}, {"identity"})

    def test_echoes_in_websockets_and_grpc(self):
        self.assertEqual(self.with_key(f"/usr/bin/python3 -c '{WEBSOCKET_CLIENT}'"), "True yes\n")
        self.assertEqual((origins.seen[0]["x-api-key"], origins.seen[0]["sec-websocket-extensions"]), (KEY, None))
        start_grpc_server(self)
        said = self.with_key(f"/usr/bin/python3 -c '{GRPC_CLIENT}'", [*FLAGS, *allow(f"{HOST}:50051")])
        self.assertEqual((said, origins.seen[1]), ("aa ss [] OK True\nUNIMPLEMENTED\n", KEY))

    def test_somebody_elses_key_is_refused(self):
        foreign = [f"-H 'x-api-key: {FOREIGN}'", "-H 'Authorization: Bearer other'", "-u me:other", f'-H "x-api-key: $KEY" -H "x-api-key: other"',
                   '-H "Authorization: Bearer other, $KEY"', f"-H 'X-Custom: {FOREIGN}'", f"-b 'session={FOREIGN}'", "-H 'X_Api_Key: other'",
                   "-G -d access_token=other", f"-G -d key={FOREIGN}", '-u "other:$KEY" -H "Private-Token: other"']
        said = self.with_key("".join(f"status {flags} {URL}; " for flags in foreign) + f"status -H 'x-api-key: other' http://{HOST}")
        self.assertEqual(said, "403 " * (len(foreign) + 1))
        self.assertIn("foreign_credential", self.said)
        self.assert_seen()
        honest = ["", '-u "$KEY:"', '-H "Authorization: Token token=\\"$KEY\\""', "-H 'Idempotency-Key: 12345678901234567890'", "-G -d key=colour"]
        said = self.with_key("".join(f"status {flags} {URL}; " for flags in honest) + f"status -H 'x-api-key: {FOREIGN}' https://{OTHER}")
        self.assertEqual(said, "200 " * (len(honest) + 1))

    def test_a_request_with_a_body_is_not_lost_when_the_origin_has_closed(self):
        said = self.with_key(f"""/usr/bin/python3 -c 'import requests, time
session = requests.Session()
for url in ["{URL}", "{URL2}"] * 3:
    print(session.post(url + "/then-close", data="x").status_code, end=" "); time.sleep(1)'""")
        self.assertEqual(said, "200 " * 6)

    def test_the_value_is_in_no_sandbox_command_line_or_record(self):
        run = self.live([*FLAGS, "--audit", "audit", "--audit-paths", "--evidence", "evidence"], KEY=KEY)
        self.assertEqual(self.gets("-H", "x-api-key: other", URL), "403")
        self.postern("exec", "live", "--", "sh", "-c", f'curl -sf -H "x-api-key: $KEY" {URL}')
        self.assertEqual(origins.seen[0]["x-api-key"], KEY)
        inside = self.postern("exec", "live", "--", "sh", "-c", "cat /proc/[0-9]*/environ /sandbox/ca-* /etc/gitconfig; true").stdout
        self.assertIn("KEY=sk-ant-api03-", inside)
        commands = {pid: Path(f"/proc/{pid}/cmdline").read_text() for pid in descendants(run.pid)}
        helper = next(pid for pid, command in commands.items() if command == "postern\0helper\0credentials\0")

        # Without the helper, nothing gets through to its hosts.
        os.kill(helper, 9)
        self.assertEqual((self.gets(URL), self.gets(f"https://{OTHER}")), ("502", "200"))
        run.stdin.close()
        run.stdin = None
        run.wait()
        records = [(self.folder / name).read_text() for name in ("evidence", "audit", "said")]
        self.assertNotIn(KEY[13:], inside + "".join(commands.values()) + "".join(records))
        for schema, lines in (("result", [records[0]]), ("audit", records[1].splitlines())):
            for line in lines:
                jsonschema.validate(json.loads(line), json.loads((CONF / f"schemas/{schema}.schema.json").read_text()))
        evidence = json.loads(records[0])["evidence"]
        self.assertEqual(evidence["network"]["credentials"], [{"name": "KEY", "hosts": [HOST]}])
        self.assertEqual(evidence["helpers"]["credentials"]["seccomp"], evidence["helpers"]["proxy"]["seccomp"])

    def test_mistakes_are_named_and_repeat_no_value(self):
        for words, variables, said in (([f"KEY@{HOST}"], {}, "is not set"), (["KEY"], {"KEY": KEY}, "NAME@HOST"), ([f"{KEY}@{HOST}"], {}, "without a"),
                                       ([f"KEY={KEY}@{HOST}"], {}, "NAME@HOST"), (["KEY@*"], {"KEY": KEY}, "is not a host"),
                                       ([f"KEY@{HOST}"], {"KEY": "short"}, "from 8 to"), ([f"KEY@{HOST}"], {"KEY": KEY + "\nX: y"}, "line break"),
                                       ([f"KEY@{HOST}", "--secret", "KEY"], {"KEY": KEY}, "give only one"),
                                       ([f"KEY@{HOST}", "--network", "off"], {"KEY": KEY}, "needs the network")):
            error = self.postern("run", "--credential", *words, "--", "true", status=125, **variables).stderr
            self.assertIn(said, error)
            self.assertNotIn(KEY[13:], error)
        self.assertEqual(self.with_key(f"status {URL}", ["--credential", f"KEY@{HOST}"], KEY + "\r\n"), "000 ")
        self.assertIn(f"add --allow {HOST}", self.said)
        self.assertIn("The workload can read it", self.postern("run", "--help").stdout)

    def test_in_a_projects_file_and_in_serve(self):
        (self.folder / "postern.toml").write_text(f'credential = ["KEY@{HOST}"]\nallow = ["POST {HOST}/v1/**"]\n')
        self.assertIn(f"--credential KEY@{HOST}", self.postern("run", "--project", ".", "--", "true", status=125, KEY=KEY).stderr)
        self.postern("trust")
        script = f'curl -sf -d x -H "x-api-key: $KEY" {URL}/v1/served; exec /usr/bin/python3 -m http.server $PORT'
        with subprocess.Popen(["postern", "serve", "--project", ".", *NETWORK, "--", "sh", "-c", script], cwd=self.folder,
                              env=os.environ | {"KEY": KEY}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            self.assertIn(b"http://", server.stdout.readline())
            server.terminate()
        self.assertEqual(origins.seen[0]["x-api-key"], KEY)

    def test_through_the_worker_under_a_ceiling(self):
        (self.folder / "ceiling").write_text(f"GET,POST {HOST}/v1/**\n{OTHER}\n!DELETE {OTHER}\nproxy.golang.org\nsum.golang.org\n")
        (self.folder / "bin").mkdir()
        (self.folder / "bin/sh").symlink_to("/bin/sh")
        log = (self.folder / "log").open("w")
        for command in (["supervisor", "--profile", "dev", "--state", "state", "--ceiling", "ceiling", "--executables", self.folder / "bin", *NETWORK],
                        ["worker", "--listen", "127.0.0.1:8700"]):
            process = subprocess.Popen(["postern", *command, "--socket", "socket"], cwd=self.folder, stdout=log, stderr=log,
                                       env=os.environ | {"SANDBOX_WORKER_TOKEN": "t" * 32})
            self.addCleanup(process.wait)
            self.addCleanup(process.terminate)
        eventually(lambda: (self.folder / "log").read_text().count("listening") == 2 or self.assertIsNone(process.poll(), (self.folder / "log").read_text()))

        def run(script, **fields):
            body = {"capability": "exec_argv", "network": "proxy-only", "argv": ["/sandbox/bin/sh", "-c", script]} | fields
            request = urllib.request.Request("http://127.0.0.1:8700/v1/runs", json.dumps(body).encode(),
                                             {"Authorization": "Bearer " + "t" * 32, "Content-Type": "application/json"})
            try:
                return json.load(urllib.request.urlopen(request))["stdout"]
            except urllib.error.HTTPError as error:
                return json.load(error)["error"]["code"]

        credentials = [{"name": "KEY", "value": KEY, "hosts": [HOST]}]
        placeholder = run(f'echo $KEY; curl -sf -H "x-api-key: $KEY" {URL}/v1/a >&2', id="first", allow=[f"GET {HOST}/v1/a"], credentials=credentials).strip()
        self.assertEqual((origins.seen[0]["x-api-key"], len(placeholder)), (KEY, len(KEY)))
        run(f'curl -sf -H "x-api-key: {placeholder}" {URL}/v1/b', allow=[f"GET {HOST}/v1/*"])
        self.assertEqual(origins.seen[1]["x-api-key"], placeholder, "one run's placeholder means nothing in another")
        for rule in (HOST, f"GET {HOST}", f"PUT {HOST}/v1/a", f"GET {HOST}/**"):
            self.assertEqual(run("true", allow=[rule]), "over_ceiling", rule)
        self.assertRegex(run(f"curl -s https://{OTHER}; curl -sX DELETE https://{OTHER}", allow=[OTHER, "@go"]), "arrivedpostern: excepted")
        self.assertEqual(run("true", allow=[OTHER], credentials=[credentials[0] | {"value": "short"}]), "bad_request")
        stored = b"".join(path.read_bytes() for path in [self.folder / "log", *(self.folder / "state").rglob("*")] if path.is_file())
        self.assertIn(b"first", stored)
        self.assertNotIn(KEY[13:].encode(), stored)
