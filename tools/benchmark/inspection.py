"""What inspection costs: keep-alive requests beside Squid's ssl_bump and nginx, and a run's first request."""
import contextlib
import itertools
import statistics
import subprocess
from functools import partial
from pathlib import Path

import proxies
import servers
from proxies import Figures
from servers import HOST, ORIGIN, PROXY_CORE, Server

# The context is made first, so that only the connection, its handshakes and the request are timed.
FIRST_REQUEST = f"""import http.client, os, ssl, time
trust = ssl.create_default_context(cafile="/sandbox/ca-extra.pem")
connection = http.client.HTTPSConnection(os.environ["https_proxy"][7:], context=trust)
connection.set_tunnel("{HOST}")
began = time.perf_counter()
connection.request("GET", "/small", headers={{"x-api-key": os.environ.get("KEY", "")}})
assert len(connection.getresponse().read()) == 512
print(time.perf_counter() - began)"""


def postern(work: Path, port: int) -> contextlib.AbstractContextManager[Server]:
    return servers.started(work, ["postern", "proxy", "--listen", f"127.0.0.1:{port}", "--allow", f"GET,HEAD {HOST}/small/**",
                                  "--audit", f"{servers.scratch(work, port)}/log", "--ca", f"{work}/ca.pem",
                                  "--inspect-cert", f"{work}/ca.pem", "--inspect-key", f"{work}/ca.key"], PROXY_CORE)


def squid(work: Path, port: int) -> contextlib.AbstractContextManager[Server]:
    programs = work / "peers/openssl/usr"
    return servers.squid(work, port, f"{programs}/sbin/squid", f"ssl-bump tls-cert={work}/ca.pem tls-key={work}/ca.key", f"""
        sslcrtd_program {programs}/lib/squid/security_file_certgen
        tls_outgoing_options cafile={work}/ca.pem
        ssl_bump bump all
        acl reading method GET HEAD CONNECT
        acl connecting method CONNECT
        acl small urlpath_regex ^/small
        http_access deny !reading
        http_access deny !connecting !small""")


def nginx(work: Path, port: int) -> contextlib.AbstractContextManager[Server]:
    """It encrypts again and verifies the origin, with neither a policy nor a log."""
    folder = servers.scratch(work, port)
    (folder / "nginx.conf").write_text(f"""daemon off; master_process off; pid {folder}/pid; events {{ worker_connections 4000; }}
        http {{ access_log off; keepalive_requests 1000000000; {servers.nginx_folders(folder)}
                upstream origin {{ server {ORIGIN}:443; keepalive 256; keepalive_requests 1000000000; }}
                server {{ listen 127.0.0.1:{port} ssl; {servers.nginx_identity(work)}
                          location / {{ proxy_pass https://origin; proxy_http_version 1.1; proxy_set_header Connection "";
                                        proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; proxy_ssl_name {HOST};
                                        proxy_ssl_trusted_certificate {work}/ca.pem; }} }} }}""")
    return servers.started(work, [f"{work}/peers/usr/sbin/nginx", "-e", "stderr", "-c", f"{folder}/nginx.conf"], PROXY_CORE)


def measure_requests(work: Path, seconds: int) -> Figures:
    figures: Figures = {}
    with proxies.side_by_side(work, {"Postern": postern, "Squid": squid, "nginx": nginx}) as contenders:
        steps = {name: partial(proxies.take_turn, each, f"tls:{work}/ca.pem", 64) for name, each in contenders.items()}
        for name, rate, p99 in proxies.in_turns(seconds, steps):
            figures |= {("Inspected keep-alive requests per CPU-second", name): rate, ("p99 of a request, ms", name): p99}
    return figures


def measure_first_request(work: Path) -> Figures:
    kinds = {"Not inspected": ["--allow", HOST], "Inspected": ["--allow", f"GET {HOST}"],
             "With a credential": ["--allow", HOST, "--credential", f"KEY@{HOST}"]}
    # A system's settings may prefer a curve whose handshake takes several times as long, and inspection adds a handshake.
    settings: dict[str, list[str]] = {"OpenSSL's defaults": ["OPENSSL_CONF=/dev/null"], "this system's settings for TLS": []}
    times: dict[tuple[str, str], list[float]] = {}
    for _, (name, flags), (row, variables) in itertools.product(range(9), kinds.items(), settings.items()):
        command = ["env", "KEY=sk-bench-0123456789abcdefghij", *variables, "postern", "run", "--quiet", "--ca", f"{work}/ca.pem", *flags,
                   "--", "/usr/bin/env", *variables, "python3", "-c", FIRST_REQUEST]
        times.setdefault((f"A run's first HTTPS request with {row}, ms", name), []).append(1000 * float(subprocess.check_output(command)))
    return {cell: statistics.median(each) for cell, each in times.items()}
