"""The origin and the proxies, each set up as the comparison needs it."""
import contextlib
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

PROXY_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
HOST = "scripted.example.test"
ORIGIN = "203.0.113.20"  # What the test network's DNS gives for that name.
PORT = 3128
RULES = [HOST, ".github.com", ".pypi.org", ".example.com", "example.org"]
TIERS = ("0.0.0.0/8 127.0.0.0/8 169.254.0.0/16 224.0.0.0/4 100.64.0.0/10 168.63.129.16 192.0.0.0/24 10.0.0.0/8 "
         "172.16.0.0/12 192.168.0.0/16 198.18.0.0/15 240.0.0.0/4 ::1 fe80::/10 fc00::/7 ff00::/8")


@dataclass
class Server:
    process: subprocess.Popen[bytes]

    def cpu_seconds(self) -> float:
        """Of all its threads, in user and kernel mode."""
        return time.clock_gettime((~self.process.pid << 3) | 2)

    def kibibytes(self, field: str = "VmRSS") -> int:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split(field + ":")[1].split()[0])


def wait_until(holds: Callable[[], bool], what: str) -> None:
    give_up = time.monotonic() + 30
    while not holds():
        if time.monotonic() > give_up:
            raise SystemExit(f"bench: gave up waiting for {what}")
        time.sleep(0.002)


def await_message(work: Path, words: str) -> None:
    wait_until(lambda: words in (work / "messages").read_text(), f"the message {words!r}")


def listens(address: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


@contextlib.contextmanager
def started(work: Path, command: list[str], core: int | None, **variables: str) -> Iterator[Server]:
    peers = work / "peers"
    libraries = [*peers.glob("usr/lib/*-linux-gnu"), *peers.glob("lib/*-linux-gnu"), peers / "usr/lib/trafficserver"]
    if Path(command[0]).name != "postern":
        variables["LD_LIBRARY_PATH"] = ":".join(map(str, libraries))
    pinning = [] if core is None else ["taskset", "--cpu-list", str(core)]
    with open(work / "messages", "wb") as messages:
        process = subprocess.Popen(pinning + command, env=os.environ | variables, stdout=messages, stderr=messages)
    try:
        yield Server(process)
    except BaseException:
        print((work / "messages").read_text()[-2000:])
        raise
    finally:
        # Squid would take its time. The others have children or runs to end.
        process.kill() if "squid" in command[0] or "traffic" in command[0] else process.terminate()
        process.wait()


def scratch(work: Path, port: int = PORT) -> Path:
    folder = work / f"scratch-{port}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    folder.chmod(0o777)
    return folder


def make_certificates(work: Path) -> None:
    """An authority, which the proxies also sign with, and the origin's certificate."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    subprocess.run(f"""{new} -subj /CN=bench -keyout ca.key -out ca.pem
        {new} -subj /CN={HOST} -addext subjectAltName=DNS:{HOST} -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key \\
            -keyout origin.key -out origin.pem; chmod a+r ca.key""", shell=True, check=True, cwd=work, capture_output=True)


def nginx_identity(work: Path) -> str:
    return f"ssl_protocols TLSv1.3; ssl_certificate {work}/origin.pem; ssl_certificate_key {work}/origin.key;"


def nginx_folders(folder: Path) -> str:
    return "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))


@contextlib.contextmanager
def origin(work: Path) -> Iterator[None]:
    """nginx, in a namespace of its own at the end of a veth."""
    (work / "site").mkdir()
    (work / "site/small").write_bytes(b"x" * 512)
    (work / "site/large").write_bytes(os.urandom(1 << 20) * 256)
    make_certificates(work)
    (work / "nginx.conf").write_text(f"""daemon off; master_process off; pid {work}/nginx.pid; worker_rlimit_nofile 16384;
        events {{ worker_connections 12000; }}
        http {{ access_log off; sendfile on; tcp_nopush on; keepalive_requests 1000000000; keepalive_timeout 600; open_file_cache max=9;
                {nginx_folders(work)} server {{ listen 80 backlog=4096; listen 443 ssl; {nginx_identity(work)} root {work}/site; }} }}""")
    settle = "echo 4096 >/proc/sys/net/ipv4/tcp_max_tw_buckets"  # So that no round runs out of ports.
    script = f"""until ip link set far up 2>/dev/null; do sleep 0.05; done; ip address add {ORIGIN}/32 dev far
        ip route add default dev far; {settle}; exec {work}/peers/usr/sbin/nginx -e stderr -c {work}/nginx.conf"""
    with started(work, ["unshare", "--net", "sh", "-ec", script], LOAD_CORE) as server:
        wait_until(lambda: os.readlink(f"/proc/{server.process.pid}/ns/net") != os.readlink("/proc/self/ns/net"), "a namespace")
        subprocess.run(f"""ip link add near up type veth peer far netns {server.process.pid}
            ip route add {ORIGIN}/32 dev near src 192.0.2.2; {settle}""", shell=True, check=True)
        wait_until(lambda: listens(ORIGIN, 80), "nginx")
        yield


def postern(work: Path, port: int = PORT, rules: Path | None = None, program: str = "postern") -> contextlib.AbstractContextManager[Server]:
    folder = scratch(work, port)
    (folder / "rules").write_text("\n".join(RULES))
    return started(work, [program, "proxy", "--listen", f"127.0.0.1:{port}", "--allowlist", str(rules or folder / "rules"),
                          "--audit", f"{folder}/log"], PROXY_CORE)


def squid(work: Path, port: int, program: str = "", port_options: str = "", further: str = "") -> contextlib.AbstractContextManager[Server]:
    folder, peers = scratch(work, port), work / "peers"
    (folder / "squid.conf").write_text(f"""http_port 127.0.0.1:{port} {port_options}{further}
        acl listed dstdomain -n {" ".join(RULES)}
        acl web port 80 443
        acl tiers dst {TIERS}
        http_access deny !listed
        http_access deny !web
        http_access deny tiers
        http_access allow all
        cache deny all
        cache_mem 0 MB
        access_log stdio:{folder}/log
        buffered_logs on
        cache_log /dev/null
        pid_filename none
        pinger_enable off
        max_filedescriptors 16384
        visible_hostname bench
        cache_effective_user nobody
        mime_table /dev/null
        icon_directory {peers}/usr/share/squid/icons
        error_directory {peers}/usr/share/squid-langpack/templates
        err_page_stylesheet /dev/null
        unlinkd_program {peers}/usr/lib/squid/unlinkd
        logfile_daemon {peers}/usr/lib/squid/log_file_daemon
        """)
    return started(work, [program or f"{peers}/usr/sbin/squid", "-N", "-n", "posternbench", "-f", f"{folder}/squid.conf"], PROXY_CORE)


def traffic_server(work: Path, port: int) -> contextlib.AbstractContextManager[Server]:
    folder, peers = scratch(work, port), work / "peers"
    settings: dict[str, int | str] = {
        "http.server_ports": f"{port}:ip-in=127.0.0.1", "http.connect_ports": "80 443", "url_remap.remap_required": 0,
        "reverse_proxy.enabled": 0, "http.cache.http": 0, "exec_thread.autoconfig": 0, "exec_thread.limit": 1,
        "accept_threads": 0, "log.logging_enabled": 0, "admin.user_id": "nobody", "crash_log_helper": "NULL",
        "net.connections_throttle": 16000, "net.listen_backlog": 4096, "body_factory.template_sets_dir": f"{peers}/etc/trafficserver/body_factory"}
    (folder / "records.config").write_text("".join(
        f"CONFIG proxy.config.{name} {'INT' if isinstance(value, int) else 'STRING'} {value}\n" for name, value in settings.items()))
    (folder / "ip_allow.yaml").write_text("ip_allow: [{apply: in, ip_addrs: 127.0.0.1, action: allow, methods: ALL}]\n")
    for name in ("remap.config", "storage.config", "plugin.config", "ssl_multicert.config"):
        (folder / name).touch()
    folders = ("sysconfdir", "localstatedir", "runtimedir", "logdir", "cachedir", "datadir")
    (folder / "runroot.yaml").write_text(f"prefix: {peers}/usr\n" + "".join(f"{name}: {folder}\n" for name in folders))
    return started(work, [f"{peers}/usr/bin/traffic_server", f"--run-root={folder}"], PROXY_CORE)


def relay(work: Path, port: int) -> contextlib.AbstractContextManager[Server]:
    folder = scratch(work, port)
    (folder / "haproxy.cfg").write_text(f"""global
        nbthread 1
        maxconn 5000
        maxpipes 64
        tune.pipesize 1048576
    listen relay
        bind 127.0.0.1:{port}
        option splice-response
        timeout connect 10s
        timeout client 10m
        timeout server 10m
        server origin {ORIGIN}:80
""")
    return started(work, [f"{work}/peers/usr/sbin/haproxy", "-db", "-f", f"{folder}/haproxy.cfg"], PROXY_CORE)
