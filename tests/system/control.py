"""The example fabric, and the control socket without `weft` in between."""
import http.client
import json
import os
import socket

import pytest

from lab import ROOT, free_port, run

DEMO = ROOT / "etc/fabrics/demo.net"
NOBODY = 65534
# Runs a command in 256 MiB and 20 s of CPU time. A sanitizer needs far more memory.
SMALL = ["prlimit", "--cpu=20", *([] if "ASAN_OPTIONS" in os.environ else [f"--data={256 << 20}"])]

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def nvme_on_loopback():
    return f"nvme: {{listen: [{{transport: tcp, address: 127.0.0.1, port: {free_port()}}}]}}"


def connect(daemon):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(60)
    connection.connect(str(daemon.state_dir / "control.sock"))
    return connection


def reply_to(daemon, request):
    """The status and body that the bytes of `request` get."""
    with connect(daemon) as connection:
        try:
            connection.sendall(request)
        except BrokenPipeError:
            pass  # Refused half way.
        response = http.client.HTTPResponse(connection)
        response.begin()
        return response.status, response.read().decode()


def call(daemon, method, target):
    status, body = reply_to(daemon, f"{method} {target} HTTP/1.1\r\nHost: weftd\r\n\r\n".encode())
    return status, json.loads(body)


def refusal(done):
    """What a command said when it refused."""
    assert done.returncode == 2 and not done.stdout, done
    return done.stderr


def in_private_machine(script, *arguments, **options):
    """Runs a shell script with an empty /var/lib and a network of its own, where Weft's defaults meet nobody else's."""
    unshare = ["unshare", "--map-root-user", "--mount", "--net", "--pid", "--kill-child", "--mount-proc"]
    prepare = "mount -t tmpfs -o mode=755 none /var/lib && ip link set lo up"
    if run(*unshare, "sh", "-c", prepare, check=False).returncode != 0:
        pytest.skip("this machine does not allow namespaces")
    return run(*unshare, "bash", "-euc", f"{prepare}\n{script}", "bash", *arguments, **options).stdout
