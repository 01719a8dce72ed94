"""weftd as a Unix service: options, state folder, socket, signals and systemd."""
import grp
import os
import re
import signal
import socket
import sys
from pathlib import Path

import pytest

from control import DEMO, NOBODY, as_root, call, connect, in_private_machine, refusal, reply_to
from lab import ROOT, WEFT, WEFTD, free_port, run


def once(folder, *arguments):
    return run(WEFTD, "--state-dir", folder, "--once", *arguments, check=False)


def test_both_programs_print_the_projects_version():
    version = re.search(r"project\(weft VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert run(WEFT, "--version").stdout == f"weft {version}\n"
    assert run(WEFTD, "--version").stdout == f"weftd {version}\n"


@pytest.mark.parametrize("words, advice", [
    (["--engin", "tree"], "Did you mean '--engine'?"),
    (["--engine", "tre"], "Did you mean 'tree'?"),
    (["--priority", "16"], "from 0 to 15"),
    (["--metrics", "everywhere"], "Write 127.0.0.1:9315"),
    (["--no-sm", "--observe"], "Leave one of them out"),
    (["--sim", ""], "--sim is empty"),
    (["--config", "/nowhere/weft.yaml"], "/nowhere/weft.yaml"),
    (["weft.yaml"], "one word too many"),
])
def test_a_bad_option_says_what_to_do(words, advice):
    assert advice in refusal(run(WEFTD, "--check-config", *words, check=False))


def test_once_brings_the_subnet_up_with_the_options_over_the_file(lab):
    (lab.folder / "weft.yaml").write_text("routing: {engine: minhop}\n")
    done = once(lab.folder / "state", "--sim", DEMO, "--config", lab.folder / "weft.yaml", "--engine", "UPDN")
    assert done.returncode == 0 and "routed with updn" in done.stderr and "the subnet is up" in done.stderr


@pytest.mark.skipif(any(Path("/sys/class/infiniband").glob("*")), reason="this machine has InfiniBand")
def test_it_never_simulates_unasked(lab):
    message = refusal(once(lab.folder / "state"))
    assert "InfiniBand" in message and "--sim" in message
    # Having failed, it has no claim on the folder.
    assert once(lab.folder / "state", "--sim", DEMO).returncode == 0


def test_a_state_folder_serves_one_daemon_and_one_kind_of_fabric(lab):
    daemon = lab.weftd("--sim", DEMO).wait_until_up()
    assert "Another weftd is using" in refusal(once(daemon.state_dir, "--sim", DEMO))
    assert daemon.stop() == 0
    assert "simulated fabric" in refusal(once(daemon.state_dir, "--port", "no_such_device:1"))
    daemon.state_dir.chmod(0o777)
    assert "Every user can write" in refusal(once(daemon.state_dir, "--sim", DEMO))


def test_weft_finds_a_daemon_that_has_no_settings():
    script = '''
        "$1" status || echo "before: $?"
        "$2" --sim "$3" & until "$1" path gpu01 storage2; do kill -0 $!; sleep 0.05; done
        ls /var/lib; exec 3<>/dev/tcp/127.0.0.1/9315; printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3
        kill -KILL $!; wait; "$1" status || echo "after: $?"'''
    env = {name: value for name, value in os.environ.items() if name != "WEFT_STATE_DIR"}
    output = in_private_machine(script, WEFT, WEFTD, DEMO, env=env)
    assert "before: 3" in output and "\nweft-sim\n" in output and "\nweft_" in output and "after: 3" in output


def test_a_map_on_every_address_answers_only_to_its_own_names(tmp_path):
    (tmp_path / "weft.yaml").write_text("{web: '0.0.0.0:9316', web_names: Map.Example, metrics: '0.0.0.0:9315'}")
    script = '''
        export WEFT_STATE_DIR=/var/lib/weft
        "$2" --sim "$3" --config "$4" & until "$1" path gpu01 storage2 >&2; do kill -0 $!; sleep 0.05; done
        ask() { exec 3<>/dev/tcp/127.0.0.1/$1; printf "GET $2 HTTP/1.0\\r\\nHost: $3\\r\\n\\r\\n" >&3; head -n 1 <&3; }
        for name in 127.0.0.1 "$HOSTNAME" map.example other.example; do ask 9316 /v1/status "$name"; done
        ask 9315 /healthz other.example'''
    output = in_private_machine(script, WEFT, WEFTD, DEMO, tmp_path / "weft.yaml")
    assert re.findall(r"HTTP/1.1 (\d+)", output) == ["200", "200", "200", "403", "200"]


def test_it_manages_the_subnet_while_it_cannot_make_its_socket(lab):
    obstacle = lab.folder / "weftd0/state/control.sock"
    obstacle.mkdir(parents=True)
    daemon = lab.weftd("--sim", DEMO)
    daemon.wait_for_log("the subnet is up")
    assert "Cannot listen" in daemon.log()
    obstacle.rmdir()
    daemon.wait_until_up()


def test_a_taken_address_is_named(lab):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        done = run(WEFTD, "--state-dir", lab.folder / "state", "--sim", DEMO, "--metrics", address, check=False)
    assert f"Cannot listen on {address}" in refusal(done)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_cleanly(lab, how):
    daemon = lab.weftd("--sim", DEMO, "--web", free_port(), "--metrics", free_port()).wait_until_up()
    with connect(daemon):
        assert daemon.stop(how) == 0
    assert not (daemon.state_dir / "control.sock").exists()
    done = daemon.cli("status", check=False)
    assert done.returncode == 3 and "No weftd is running" in done.stderr


def test_it_runs_with_its_standard_descriptors_closed(lab):
    run("sh", "-c", '"$@" <&- >&- 2>&-', "sh", WEFTD, "--state-dir", lab.folder / "state", "--sim", DEMO, "--once")
    assert b"weftd is stopping" not in b"".join(file.read_bytes() for file in (lab.folder / "state").glob("*.db*"))


def test_systemd_hears_of_readiness_and_life_and_the_end(lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(lab.folder / "notify"))
        systemd.settimeout(60)
        daemon = lab.program(WEFTD, "--state-dir", "state", "--sim", DEMO, "--metrics", "off",
                             env={"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "90000"})
        assert systemd.recv(200) == b"READY=1"
        # The socket may hold only ten messages, and weftd waits while it is full.
        asking = lab.program(WEFT, "--state-dir", daemon.folder / "state", "status").process
        while asking.poll() is None:
            systemd.recv(200)
        assert asking.returncode == 0
        while systemd.recv(200) != b"WATCHDOG=1\nSTATUS=master":
            pass
        assert systemd.recv(200).startswith(b"WATCHDOG=1")
        daemon.process.terminate()
        while systemd.recv(200) != b"STOPPING=1":
            pass


def test_the_log_goes_to_a_file_that_sighup_opens_again(lab):
    daemon = lab.weftd("--sim", DEMO, config="log: {destination: weftd.log, level: warning}").wait_until_up()
    log = daemon.folder / "weftd.log"
    log.rename(daemon.folder / "old.log")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for(log.exists)
    daemon.cli("sim", "unplug", "leaf1:17")
    daemon.wait_for(lambda: "leaf1:17" in log.read_text())
    assert "info:" not in (daemon.folder / "old.log").read_text() + log.read_text() and daemon.log() == ""


def test_without_a_manager_queries_say_so(lab):
    daemon = lab.weftd("--no-sm", config="nvme: {listen: []}").wait_for_state("off")
    assert "no subnet manager" in daemon.cli("status").stdout
    assert "--no-sm" in refusal(daemon.cli("nodes", check=False))
    assert "--no-sm" in refusal(daemon.cli("sweep", check=False))


def test_an_observer_answers_and_takes_no_orders(lab):
    daemon = lab.weftd("--sim", DEMO, "--observe").wait_for_state("observing")
    assert daemon.json("path", "gpu01", "storage2")["reachable"]
    for words in (["drain", "spine1"], ["rebalance"], ["port", "disable", "leaf1:17"], ["handover"]):
        assert "--observe" in refusal(daemon.cli(*words, check=False))


STRANGER = """
import socket, sys
connection = socket.socket(socket.AF_UNIX)
try:
    connection.connect(sys.argv[1])
except PermissionError:
    sys.exit(print("denied"))
connection.sendall(f"{sys.argv[2]} HTTP/1.0\\r\\n\\r\\n".encode())
print(connection.recv(100).split()[1].decode())
"""


@as_root
@pytest.mark.parametrize("group, reading, changing", [(False, "denied", "denied"), (True, "200", "403")])
def test_other_users_can_change_nothing(lab, group, reading, changing):
    config = f"control: {{group: {grp.getgrgid(NOBODY).gr_name}}}" if group else None
    daemon = lab.weftd("--sim", DEMO, config=config).wait_until_up()
    lab.folder.chmod(0o711)
    daemon.folder.chmod(0o711)

    def ask(request):
        return run(sys.executable, "-c", STRANGER, daemon.state_dir / "control.sock", request, cwd="/", user=NOBODY,
                   group=NOBODY, extra_groups=[]).stdout.strip()
    assert ask("GET /v1/status") == reading
    assert ask("POST /v1/drain?target=spine1") == changing
    assert daemon.status()["drained"] == []
    files = [file for file in daemon.state_dir.iterdir() if file.is_file() and not file.is_symlink()]
    assert files and [file.name for file in files if file.stat().st_mode & 0o077] == []


def test_the_api_refuses_bad_requests_and_goes_on(lab):
    daemon = lab.weftd("--sim", DEMO).wait_until_up()
    status, body = call(daemon, "GET", "/v1/node")
    assert status == 404 and "Did you mean '/v1/nodes'?" in body["error"]
    assert call(daemon, "GET", "/v1/drain?target=spine1")[0] == 405
    assert call(daemon, "POST", "/v1/drain")[0] == 400
    assert call(daemon, "POST", "/v1/drain?target=leaf2")[0] == 409
    assert call(daemon, "POST", "/v1/reload?dryrun=1")[0] == 400
    assert call(daemon, "GET", "/v1/nodes?node=%ff%00")[0] == 400
    assert reply_to(daemon, b"GET /v1/nodes?node=%f HTTP/1.1\r\n\r\n")[0] == 400
    assert reply_to(daemon, b"\x16\x03\x01 hello\r\n\r\n")[0] == 400
    for order in ("drain?target=spine1&dry_run=1", "drain?target=spine1&target=spine2", "sweep?dry_run=1"):
        assert call(daemon, "POST", f"/v1/{order}")[0] == 400
    assert daemon.status()["drained"] == []
