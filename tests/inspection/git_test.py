"""The real git against git's own smart HTTP server."""
import base64
import gzip
import shutil
import subprocess

import origins
from origins import GIT
from support import HOST, URL, URL2, Case, allow

ZERO, ONE = "0" * 40, "1" * 40


def packets(*lines):
    return b"".join(b"%04x%s" % (len(line) + 4, line.encode()) for line in lines) + b"0000"


def refs_of(repository):
    return subprocess.check_output(["git", "-C", GIT / repository, "for-each-ref", "--format=%(refname)"], text=True).split()


class Git(Case):
    def setUp(self):
        super().setUp()
        shutil.rmtree(GIT, ignore_errors=True)
        subprocess.run(f"""git config --global user.name Tester; git config --global user.email tester@example.test
            git init -qb main seed; git -C seed commit -qm first --allow-empty
            for each in acme/app acme/other stranger/app private/app; do git clone -q --bare seed {GIT}/$each.git; done
            rm -rf seed""", shell=True, check=True, cwd=self.folder)
        self.prelude = "export GIT_{AUTHOR,COMMITTER}_NAME=Agent GIT_{AUTHOR,COMMITTER}_EMAIL=agent@example.test; "

    def test_fetches_in_each_protocol(self):
        # With this many refs to ask for, git compresses its request.
        subprocess.run(f"""cd {GIT}/acme/app.git; for each in $(seq 60); do
            git update-ref refs/heads/b$each $(git commit-tree -m $each 'main^{{tree}}'); done""", shell=True, check=True)
        ran = self.sandboxed(allow(f"git-fetch {HOST}/acme/*"), self.prelude + f"""
            git -c protocol.version=2 -c http.version=HTTP/2 clone -q {URL}/acme/app.git two; git -c protocol.version=0 clone -q {URL2}/acme/app zero
            git clone -q --depth 1 http://{HOST}/acme/other; git -C two branch -r | wc -l
            git clone -q {URL}/stranger/app.git || echo refused; git -C two push -q origin main:new || echo refused
            status {URL}/acme/app.git/HEAD; status '{URL}/acme/app.git/info/refs?service=git-upload-pack&service=git-receive-pack'""")
        self.assertEqual(ran.stdout, "62\nrefused\nrefused\n403 403 ")
        self.assertIn(f"--allow 'git-fetch {HOST}/stranger/app' allows it", ran.stderr)
        self.assertIn(f"remote: postern: request_not_listed", ran.stderr)
        self.assertTrue(any(each["content-encoding"] == "gzip" for each in origins.seen))
        self.assertTrue(any(each["git-protocol"] == "version=2" for each in origins.seen))
        self.assertFalse(any("stranger" in each.target or "receive" in each.target for each in origins.seen))

    def test_a_push_may_touch_only_its_refs(self):
        rules = allow(f"git-fetch {HOST}/acme/app", f"git-push {HOST}/acme/app refs/heads/agent/*", f"!git-push {HOST}/acme/app refs/heads/agent/kept")
        ran = self.sandboxed(rules, self.prelude + f"""git clone -q {URL}/acme/app; cd app; git commit -qm second --allow-empty
            git push -q origin HEAD:refs/heads/agent/one/two
            head -c 5000000 /dev/urandom >large; git add large; git commit -qm large
            refused() {{ if git "$@" 2>&1; then exit 1; fi; }}
            refused push origin HEAD:main HEAD:refs/heads/agent/with-main; refused push origin HEAD:refs/tags/v1
            refused push origin :main; refused push origin HEAD:refs/heads/agent/kept; refused push {URL}/stranger/app.git HEAD:refs/heads/agent/x
            git push -q {URL2}/acme/app.git HEAD:refs/heads/agent/large; git push -q origin HEAD:refs/heads/agent/gone; git push -q origin :agent/gone""")
        self.assertEqual(refs_of("acme/app.git"), ["refs/heads/agent/large", "refs/heads/agent/one/two", "refs/heads/main"])
        self.assertEqual(refs_of("stranger/app.git"), ["refs/heads/main"])
        self.assertRegex(ran.stdout, rf"\[remote rejected\] HEAD -> main \(postern: request_not_listed.*--allow 'git-push {HOST}/acme/app refs/heads/main'")
        self.assertIn("HEAD -> agent/with-main (postern: it was pushed together with refs/heads/main)", ran.stdout)
        self.assertIn("HEAD -> v1 (postern: request_not_listed", ran.stdout)
        self.assertIn("HEAD -> agent/kept (postern: excepted", ran.stdout)

    def test_git_is_kept_to_http_1_1(self):
        self.assertEqual(self.sandboxed(allow(f"ANY {HOST}/**"), "git config http.version").stdout, "HTTP/1.1\n")
        proxy = self.proxy(f"git-push {HOST}:443", f"git-fetch {HOST}:8443")
        self.assertEqual([proxy.curl("-o/dev/null", "-w%{http_version}", url).stdout for url in (URL, URL2)], ["1.1", "2"])

    def test_no_ref_hides_in_a_push(self):
        proxy = self.proxy(f"git-push {HOST}/acme/app refs/heads/agent/*")
        good, bad = f"{ZERO} {ONE} refs/heads/agent/a", f"{ZERO} {ONE} refs/heads/main"
        signed = lambda *lines: packets("push-cert\0", "certificate version 0.1\n", "\n", *lines, "push-cert-end\n")
        pushes = [("", packets(good + "\0 atomic", bad)), ("gzip", gzip.compress(packets(good, bad))), ("br", packets(good)),
                  ("", packets(f"{ZERO} {ONE} refs/heads/agent/../main")), ("", packets(f"shallow {ONE}", bad)), ("", packets(good)[:-4]),
                  ("", signed(good + "\n", bad[:50], bad[50:] + "\n")), ("", packets(good + "\n" + bad)), ("", b"0001" + packets(bad)),
                  ("gzip", gzip.compress(packets(*[good] * 20000, bad)))]
        push = lambda coding, body: proxy.client().ask("POST /acme/app.git/git-receive-pack", f"Content-Encoding: {coding}\r\n" * bool(coding), body)
        for coding, body in pushes:
            self.assertEqual(push(coding, body), "403 request_not_listed", body[:200])
        self.assert_seen()
        for coding, body in (("gzip", gzip.compress(packets(good))), ("", signed(good + "\n"))):
            push(coding, body)
            self.assertEqual(origins.seen[-1].body, body)

    def test_no_command_hides_between_two_certificates(self):
        proxy = self.proxy(f"git-push {HOST}/acme/app refs/heads/agent/*")
        main = subprocess.check_output(["git", "-C", GIT / "acme/app.git", "rev-parse", "main"], text=True).strip()
        empty_pack = subprocess.check_output(["git", "-C", GIT / "acme/app.git", "pack-objects", "-q", "--stdout"], input=b"")

        def push(*certificates):
            body = packets(*(line for each in certificates for line in ("push-cert\0", *each, "push-cert-end\n"))) + empty_pack
            return proxy.client().ask("POST /acme/app.git/git-receive-pack", "Content-Type: application/x-git-receive-pack-request\r\n", body)

        head, rest = ["certificate version 0.1\n", "\n"], f"{ZERO[20:]} {main} refs/heads/"
        said = [push([*head, ZERO[:20]], [rest + "hidden\n"]), push([*head, ZERO[:20] + rest + "agent/signed\n"])]
        self.assertEqual(refs_of("acme/app.git"), ["refs/heads/agent/signed", "refs/heads/main"])
        self.assertEqual(said, ["403 request_not_listed", "200"])

    def test_pushes_that_are_signed_shallow_have_options_or_use_sha_256(self):
        subprocess.run(f"""git init -qb main --object-format=sha256 seed; git -C seed commit -qm first --allow-empty
            rm -r {GIT}/acme/other.git; git clone -q --bare seed {GIT}/acme/other.git; rm -rf seed
            for each in {GIT}/acme/*; do git -C $each config receive.advertisePushOptions true; git -C $each config receive.certNonceSeed x; done
            """, shell=True, check=True, cwd=self.folder)
        (self.folder / "sign").write_text("#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n"
                                          "printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nAAAA\\n-----END PGP SIGNATURE-----\\n'")
        (self.folder / "sign").chmod(0o755)
        ran = self.sandboxed(allow(f"git-fetch {HOST}/acme/*", f"git-push {HOST}/acme/* refs/heads/agent/*"), self.prelude + f"""
            for each in app other; do git clone -q --depth 1 {URL}/acme/$each.git; git -C $each commit -qm second --allow-empty
              push() {{ git -C $each -c gpg.program=$PWD/sign push -q --atomic --signed -o ci.skip origin HEAD:refs/heads/$1; }}
              push agent/a; push main 2>&1 | grep -c 'remote rejected.*request_not_listed'; done""")
        self.assertEqual(ran.stdout, "1\n1\n")
        self.assertEqual([refs_of(f"acme/{each}.git") for each in ("app", "other")], [["refs/heads/agent/a", "refs/heads/main"]] * 2)
        self.assertRegex(origins.seen[-2].body, rb"(?s)^0...shallow [0-9a-f]{64}.*push-cert\0.*push-option ci.skip")

    def test_an_exception_also_covers_the_dumb_protocol(self):
        subprocess.run(f"for each in {GIT}/acme/*; do git -C $each repack -q; done", shell=True, check=True)
        client = self.proxy(HOST, f"!git-fetch {HOST}/acme/app").client()
        for name, said in (("app", "403 excepted"), ("other", "200")):
            folder = GIT / f"acme/{name}.git"
            paths = [str(each.relative_to(folder)) for each in folder.glob("objects/*/*") if each.suffix in ("", ".pack", ".idx")]
            self.assertGreater(len(paths), 4)
            for path in (*paths, "info/refs", "info/refs?service=git-upload-pack&receive-pack"):
                self.assertEqual(client.ask(f"GET /acme/{name}.git/{path}"), said, path)

    def test_a_token_that_git_never_sees(self):
        token = "ghp_" + "R3al" * 9
        self.sandboxed(allow(f"git-fetch {HOST}/private/app", f"git-push {HOST}/private/app") + ["--credential", f"TOKEN@{HOST}"], self.prelude + f"""
            git clone -q https://x-access-token:$TOKEN@{HOST}/private/app.git; git -C app push -q origin main:pushed
            ! grep -r {token} app""", TOKEN=token)
        self.assertIn("refs/heads/pushed", refs_of("private/app.git"))
        self.assertEqual(origins.seen[-1]["authorization"], "Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode())
