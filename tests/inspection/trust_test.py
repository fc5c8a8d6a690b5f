"""A run's authority, and the clients that must trust it with no step by the user."""
import hashlib
import io
import json
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import origins
from origins import FILES
from support import CONF, HOST, OTHER, URL, Case, allow


def shared(program):
    installation = Path(shutil.which(program)).resolve().parent.parent
    return [] if installation.is_relative_to("/usr") else ["--ro", str(installation)]


class Trust(Case):
    def reaches(self, script, expected="arrived", flags=()):
        ran = self.sandboxed([*allow(f"GET {HOST}"), "--audit", "../audit-" + self.folder.name, *flags], script)
        self.assertIn(expected, ran.stdout)
        self.assertIn('"decision":"allow"', next(line for line in open(f"{self.folder.parent}/audit-{self.folder.name}") if f'"GET","host":"{HOST}"' in line))

    def test_curl_also_without_variables_or_a_proxy(self):
        self.reaches(f"curl -sS {URL}; env -i curl -sSf {URL}/direct; env -i curl -sS -X PUT {URL}", "/direct arrivedpostern: request_not_listed")

    def test_a_runs_proxy_follows_the_settings_of_openssl(self):
        (self.folder / "tls.cnf").write_text("openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\nMaxProtocol = TLSv1.2\n")
        for file, version in ((self.folder / "tls.cnf", "TLSv1.2"), ("/dev/null", "TLSv1.3")):
            ran = self.sandboxed(allow(f"GET {HOST}"), f"curl -vsf {URL}", OPENSSL_CONF=str(file))
            self.assertIn("connection using " + version, ran.stderr)

    def test_a_runs_proxy_takes_a_quick_curve_only_where_both_sides_allow_it(self):
        def curve(proxys, clients, version="-tls1_3"):
            (self.folder / "tls.cnf").write_text(f"openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\nGroups = {proxys}\n")
            script = f"openssl s_client -brief -verify_return_error {version} -groups {clients} -connect {HOST}:443 </dev/null 2>&1"
            return self.sandboxed(allow(f"GET {HOST}"), script, OPENSSL_CONF=str(self.folder / "tls.cnf")).stdout

        self.assertIn("Temp Key: ECDH, prime256v1", curve("P-384:P-521:P-256", "P-384:P-521:P-256"))
        self.assertIn("Temp Key: X25519", curve("P-384:X25519", "P-384:P-256:X25519"))
        self.assertIn("Temp Key: ECDH, secp384r1", curve("P-384", "P-384:P-256:X25519"))
        self.assertIn("Temp Key: ECDH, secp384r1", curve("P-384:P-256:X25519", "P-384"))
        self.assertIn("Verification: OK", curve("P-384:P-256", "P-384:P-256", "-tls1_2"))

    def test_python_3_13(self):
        python = CONF.parent / "python3.13"
        self.reaches(f"""{python}/bin/python3.13 -c 'import ssl, urllib.request
assert ssl.create_default_context().verify_flags & ssl.VERIFY_X509_STRICT
print(urllib.request.urlopen("{URL}").read())'""", flags=["--ro", python])

    def test_requests_and_pip(self):
        (FILES / "simple/tiny").mkdir(parents=True)
        (FILES / "simple/tiny/index.html").write_text('<a href="/files/tiny-1.0-py3-none-any.whl">tiny</a>')
        with zipfile.ZipFile(FILES / "tiny-1.0-py3-none-any.whl", "w") as wheel:
            for name, text in {"METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n", "WHEEL": "Wheel-Version: 1.0\n", "RECORD": ""}.items():
                wheel.writestr("tiny-1.0.dist-info/" + name, text)
        self.reaches(f"""/usr/bin/python3 -c 'import requests; requests.get("{URL}").raise_for_status()'
            /usr/bin/python3 -m pip install --disable-pip-version-check --target here -i {URL}/files/simple tiny""", "Successfully installed tiny")

    def test_node(self):
        self.reaches(f"""{shutil.which("node")} -e 'fetch("{URL}").then(r => r.text()).then(console.log)'""", flags=shared("node"))

    def test_go(self):
        (self.folder / "get.go").write_text(f'''package main
import ("io"; "net/http"; "os")
func main() {{ r, err := http.Get("{URL}"); if err != nil {{ panic(err) }}; io.Copy(os.Stdout, r.Body); os.Stdout.WriteString(" " + r.Proto) }}''')
        subprocess.run("CGO_ENABLED=0 go build get.go", shell=True, check=True, cwd=self.folder)
        self.reaches("./get", "arrived HTTP/2.0")

    def test_java(self):
        (self.folder / "Get.java").write_text(f'''import java.net.http.*;
            class Get {{ public static void main(String[] a) throws Exception {{
              var request = HttpRequest.newBuilder(java.net.URI.create("{URL}")).build();
              System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
              System.out.print(new String(new java.net.URL("https://example.test").openStream().readAllBytes())); }} }}''')
        self.reaches("java Get.java", "arrivedhello from example.test", allow("example.test"))

    def test_cargo(self):
        crate = io.BytesIO()
        with tarfile.open(fileobj=crate, mode="w:gz") as archive:
            for name, text in {"Cargo.toml": b'[package]\nname="tiny"\nversion="1.0.0"\n', "src/lib.rs": b""}.items():
                entry = tarfile.TarInfo("tiny-1.0.0/" + name)
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text))
        (FILES / "tiny.crate").write_bytes(crate.getvalue())
        index = self.folder / "index"
        (index / "ti/ny").mkdir(parents=True)
        (index / "config.json").write_text(json.dumps({"dl": URL + "/files/{crate}.crate"}))
        (index / "ti/ny/tiny").write_text(json.dumps({"name": "tiny", "vers": "1.0.0", "deps": [], "features": {},
                                                      "cksum": hashlib.sha256(crate.getvalue()).hexdigest()}))
        (self.folder / "Cargo.toml").write_text('[package]\nname="app"\nversion="1.0.0"\n[lib]\npath="Cargo.toml"\n'
                                                '[dependencies]\ntiny={version="1", registry="own"}\n')
        self.reaches("""git -C index init -q; git -C index add .; git -C index -c user.name=A -c user.email=a@example.test commit -qm index
            CARGO_REGISTRIES_OWN_INDEX=file:///workspace/index /usr/bin/cargo fetch 2>&1""", "Downloaded tiny v1.0.0")

    def test_chromium(self):
        (FILES / "page.html").write_text("<p id=p></p><script>p.textContent = 'served ' + 'securely: ' + isSecureContext</script>")
        self.reaches(f"chromium --headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom {URL}/files/page.html",
                     "served securely: true")

    def test_the_authority_is_the_runs_own_and_signs_only_for_its_hosts(self):
        flags = [*allow(f"GET {HOST}", "!POST 203.0.113.0/24", OTHER), "--evidence", "../evidence.json"]
        script = """openssl crl2pkcs7 -nocrl -certfile $NODE_EXTRA_CA_CERTS | openssl pkcs7 -print_certs -text | grep -A3 -e Permitted -e 'Subject Key'
            ! grep -rl 'PRIVATE KEY' /sandbox/ca-* /etc/ssl"""
        first, second = (self.sandboxed(flags, script).stdout for _ in range(2))
        self.assertNotEqual(first, second)
        self.assertRegex(first, rf"Permitted:\s+DNS:{HOST}\s+IP:203.0.113.0/255.255.255.0")
        network = json.loads((self.folder.parent / "evidence.json").read_text())["evidence"]["network"]
        self.assertEqual(network["inspectable"], [HOST, "203.0.113.0/24"])

    def test_a_run_that_inspects_nothing_has_no_authority(self):
        ran = self.postern("run", "--allow", HOST, "--", "sh", "-c", "env; ls /sandbox /etc/ssl")
        self.assertNotRegex(ran.stdout, "CERT|ca-bundle|host-certs")

    def test_a_client_that_pins_gets_advice(self):
        pin = "sha256//" + "A" * 43 + "="
        for flags, reason in ((f"--pinnedpubkey {pin}", "no_request"), ("--cacert ca.pem --capath /nowhere", "certificate_rejected")):
            shutil.copy(origins.CA, self.folder / "ca.pem")
            ran = self.sandboxed(allow(f"GET {HOST}"), f"! curl -s {flags} {URL}")
            self.assertRegex(ran.stderr, rf"failed {HOST}:443 \({reason}\).*pins certificates")
        self.assertNotIn("pins", self.sandboxed(allow(f"GET {HOST}"), f"curl -s {URL}").stderr)

    def test_a_file_for_ca_reads_as_people_save_it(self):
        pem, key = origins.CA.read_text(), (origins.HOME / "origin-ca.key").read_text()
        der = subprocess.check_output(["openssl", "x509", "-outform", "der", "-in", origins.CA])
        for content in (("\ufeff" + pem.replace("\n", "\r\n")).encode(), pem.encode("utf-16"), (key + "notes\n" + pem).encode(), der):
            (self.folder / "ca").write_bytes(content)
            ran = self.postern("run", "--ca", "ca", "--allow", HOST, "--allow-private", HOST, "--", "sh", "-c", f"cat /sandbox/ca-extra.pem; curl -sS {URL}")
            self.assertEqual(ran.stdout, pem + "GET / arrived")
        for content, words in ((key, "holds no certificate"), (pem[:200] + pem[260:], "damaged")):
            (self.folder / "ca").write_text(content)
            self.assertIn(words, self.postern("run", "--ca", "ca", "--", "true", status=125).stderr)
