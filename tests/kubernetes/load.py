#!/usr/bin/python3
"""load.py PROXY HOST...: asks the proxy for each host in turn, until the file `enough` exists or ten minutes have
passed. Prints each answer's status, or the error."""
import http.client
import os
import sys
import threading
import time

END = time.monotonic() + 600


def ask(connection, target):
    try:
        connection.request("GET", target)
        response = connection.getresponse()
        response.read()
        return response.status
    except (OSError, http.client.HTTPException) as error:
        return 403 if "Tunnel connection failed: 403" in str(error) else repr(error)


def client(tunnels):
    while time.monotonic() < END and not os.path.exists("enough"):
        for host in sys.argv[2:]:
            connection = http.client.HTTPConnection(sys.argv[1], timeout=30)
            if tunnels:
                connection.set_tunnel(host, 80)
            answer = ask(connection, "/" if tunnels else f"http://{host}/")
            connection.close()
            os.write(1, f"{host} {answer}\n".encode())
            time.sleep(0.03)


for each in (False, True, False, True):
    threading.Thread(target=client, args=(each,)).start()
