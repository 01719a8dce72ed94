"""Programs, simulated fabrics and waiting, for tests that drive whole programs. conftest.py makes fixtures of them."""
import json
import os
import random
import re
import signal
import socket
import subprocess
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("WEFT_BUILD", "build")).resolve()
WEFT, WEFTD = BUILD / "bin/weft", BUILD / "bin/weftd"
TOOLS = ROOT / "bench/tools"
GIVEN_PORTS = deque(maxlen=100)
os.environ["PATH"] += ":/usr/sbin"


def shared(relative):
    """A file of other people's that lies beside the checkout. The test is skipped if it is absent."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return path


def wait_for(condition, what="the condition", seconds=60):
    """Returns the first true value of condition()."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause := min(0.25, pause * 1.5))
    return value


def free_port():
    """Not one of the last that it gave, since a test takes several before its program binds any.

    It is below those that Linux hands out, so no client takes it before its program starts, or during a restart.
    """
    while True:
        port = random.randrange(20000, 32768)
        with socket.socket() as listener, suppress(OSError):
            listener.bind(("127.0.0.1", port))
            if port not in GIVEN_PORTS:
                GIVEN_PORTS.append(port)
                return port


def run(*command, check=True, timeout=120, **options):
    """subprocess.run() with the output as text. With `check`, a failure shows what the command said."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", timeout=timeout,
                          **options)
    assert not check or done.returncode == 0, f"{done.args} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


class Program:
    """A program in the background, with a folder of its own. Its output goes to a file there."""

    def __init__(self, folder, command, env=None, stdin=subprocess.DEVNULL):
        folder.mkdir(parents=True, exist_ok=True)
        self.command, self.folder, self.env, self.stdin = list(map(str, command)), folder, env, stdin
        self.start()

    def start(self):
        """Also starts it again after stop() or kill()."""
        with (self.folder / "output").open("a") as output:
            self.process = subprocess.Popen(self.command, cwd=self.folder, env=self.env, text=True, stdin=self.stdin,
                                            stdout=output, stderr=subprocess.STDOUT)

    def log(self):
        return (self.folder / "output").read_text(errors="replace")

    def wait_for(self, condition, what="the condition", seconds=60):
        """Fails at once if the program ends."""
        def while_alive():
            assert self.process.poll() is None, f"{self.command} exited with {self.process.returncode}:\n{self.log()}"
            return condition()
        return wait_for(while_alive, what, seconds)

    def wait_for_log(self, text, seconds=60):
        self.wait_for(lambda: text in self.log(), f"{text!r} in the log", seconds)

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)


class Controlled(Program):
    """A program that `weft` talks to through its state folder."""

    state_dir: Path

    def cli(self, *words, **options):
        return run(WEFT, "--state-dir", self.state_dir, *words, **options)

    def json(self, *words, **options):
        return json.loads(self.cli("--json", *words, **options).stdout)

    def launch(self, command, host=None):
        """The command and environment that run a libibumad program on this program's simulated fabric."""
        choice = ["--host", host] if host else []
        return [WEFT, "--state-dir", self.state_dir, "sim", "exec", *choice, "--", *command], dict(os.environ)

    def tool(self, *command, host=None, **options):
        """Runs a stock tool on the simulated fabric, and returns its output."""
        command, env = self.launch(command, host)
        return run(*command, env=env, cwd=self.folder, **options).stdout


class Weftd(Controlled):
    """weftd with a state folder of its own, and no metrics unless `arguments` or `config` ask for them.

    Give it "--sim", FILE, or `on` an Ibsim or ServedFabric. `config` is the text of a configuration file.
    """

    def __init__(self, folder, *arguments, config=None, on=None, host=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.state_dir, self.config_file = folder / "state", folder / "weft.yaml"
        self.config_file.write_text(config or "{}\n")
        command = [WEFTD, "--state-dir", self.state_dir, "--config", self.config_file, *arguments]
        if "--metrics" not in arguments and "metrics:" not in (config or ""):
            command += ["--metrics", "off"]
        command, env = on.launch(command, host) if on else (command, None)
        super().__init__(folder, command, env)

    def status(self):
        """Empty until the daemon answers."""
        done = self.cli("--json", "status", check=False)
        return json.loads(done.stdout) if done.returncode in (0, 1) else {}

    def wait_for_state(self, state, seconds=60):
        """And until it is ready in it: a master takes no orders before that, and the others have no view to show."""
        self.wait_for(lambda: (now := self.status()).get("state") == state and (now["ready"] or state == "off"),
                      f"the state {state}", seconds)
        return self

    def wait_until_up(self, seconds=60):
        """Until it is master and has a routed fabric to show."""
        return self.wait_for_state("master", seconds).wait_for_inventory(seconds)

    def wait_for_inventory(self, seconds=60):
        """It is learned a moment after the fabric is up, and what vanishes before that is not missed at once."""
        self.wait_for(lambda: self.status().get("missing", "release 0.1 has none"), "the first inventory", seconds)
        return self


class ServedFabric(Controlled):
    """`weft sim serve`: the embedded simulator with no manager. Hosts go by name or GUID."""

    def __init__(self, folder, fabric, *arguments):
        self.state_dir = folder / "state"
        super().__init__(folder, [WEFT, "--state-dir", self.state_dir, "sim", "serve", *arguments, fabric])

    def wait_until_ready(self):
        self.wait_for_log("Serving")
        return self


class Ibsim(Program):
    """A private ibsim. Hosts go by their ID in the file, such as "H-0002c90300a1b2c3"; the default is the first."""

    def __init__(self, folder, fabric):
        folder.mkdir(parents=True, exist_ok=True)
        text = Path(fabric).read_text(errors="replace").replace("xNDR", "xHDR")  # ibsim 0.10 knows no NDR.
        (folder / "fabric.net").write_text(text)
        ports = [int(count) + 1 for count in re.findall(r"^(?:Switch|Ca|Hca|Rt)\s+(\d+)", text, re.M)]
        limits = ["-N", len(ports) + 8, "-S", text.count("Switch") + 8, "-P", sum(ports) + 64, "-L", 49152]
        env = dict(os.environ, IBSIM_SOCKNAME=f"{folder.parent.name}-{folder.name}")
        super().__init__(folder, ["ibsim", "-s", *limits, "fabric.net"], env, subprocess.PIPE)

    def wait_until_ready(self):
        self.wait_for_log("simulator ready")
        return self

    def console(self, line):
        """Such as: Unlink "S-0002c90300a1b2c3"[7]"""
        print(line, file=self.process.stdin, flush=True)

    def launch(self, command, host=None):
        preload = next(Path("/usr/lib").glob("*/umad2sim/libumad2sim.so"))
        return command, dict(self.env, LD_PRELOAD=str(preload), **({"SIM_HOST": host} if host else {}))

    tool = Controlled.tool


class OpenSM(Program):
    """OpenSM on an Ibsim or ServedFabric, with its cache and log in its own folder."""

    def __init__(self, folder, *arguments, on, host=None):
        command, env = on.launch(["opensm", "-f", "stdout", "-d", "2", *arguments], host)
        super().__init__(folder, command, dict(env, OSM_CACHE_DIR=str(folder), OSM_TMP_DIR=str(folder)))

    def wait_until_up(self, seconds=60):
        self.wait_for_log("SUBNET UP", seconds)
        return self


class Lab:
    """Starts programs, each in a folder of its own, and ends them all when closed."""

    def __init__(self, folder):
        self.folder, self.programs = folder, []

    def start(self, kind, *arguments, **options):
        self.programs.append(kind(self.folder / f"{kind.__name__.lower()}{len(self.programs)}", *arguments, **options))
        return self.programs[-1]

    def fabric(self, shape):
        """A topology file, for a shape and options such as "tree3 4 --cut 5"."""
        path = self.folder / f"{shape.replace(' ', '_')}.net"
        path.write_text(run("/usr/bin/python3", TOOLS / "mkfabric", *shape.split()).stdout)
        return path

    def program(self, *command, **options):
        return self.start(Program, command, **options)

    def weftd(self, *arguments, **options):
        return self.start(Weftd, *arguments, **options)

    def opensm(self, *arguments, **options):
        return self.start(OpenSM, *arguments, **options)

    def ibsim(self, fabric):
        return self.start(Ibsim, fabric).wait_until_ready()

    def serve(self, fabric, *arguments):
        return self.start(ServedFabric, fabric, *arguments).wait_until_ready()

    def close(self):
        for program in reversed(self.programs):
            program.kill()
            print(f"---- {' '.join(program.command)}\n{program.log()[-4000:]}")
