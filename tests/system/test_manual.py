"""The manual's examples run, and its references are complete.

In the `console` blocks of ON_THE_DEMO, each `$` line is run against the daemon of `./dev run`, and each line shown must
be printed. Numbers and blanks may differ, and `...` stands for anything.
"""
import os
import re

import pytest

import openapi
from control import DEMO, call, nvme_on_loopback
from lab import BUILD, ROOT, WEFTD, free_port, run
from monitoring import Watched
from remote import identity

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
ON_THE_DEMO = ["README.md", "docs/tour.md", "docs/operation.md", "docs/administration.md", "docs/nvme.md",
               "docs/nvme-access.md", "docs/jobs.md", "docs/slurm.md", "docs/routing.md", "docs/safety.md",
               "docs/orders.md"]
CODE = " ".join(span for page in PAGES for span in re.findall(r"```.*?```|`[^`]+`", page.read_text(), re.S))
SOURCE = "".join(path.read_text() for path in ROOT.glob("[acdhofs]*/**/*.cpp"))


def blocks(page, language):
    return [block for _, block in re.findall(rf"^( *)```{language}\n(.*?)^\1```", page.read_text(), re.M | re.S)]


def is_printed(line, output):
    def loosely(text):
        return re.sub(r"\d[\d.]*( ?m?s\b)?", "0", " ".join(text.split()))
    pattern = ".*".join(re.escape(loosely(part)) for part in line.split("..."))
    return any(re.fullmatch(pattern, loosely(printed)) for printed in output.splitlines()) or not line.strip()


@pytest.fixture
def demo(lab):
    config = re.sub(r"\b(9315|9316|8009)\b", lambda _: str(free_port()), (ROOT / "etc/demo.yaml").read_text())
    daemon = lab.weftd("--sim", DEMO, config=config).wait_until_up()
    (daemon.folder / "etc").symlink_to(ROOT / "etc")
    return daemon


def shell(daemon, command):
    env = dict(os.environ, WEFT_STATE_DIR=str(daemon.state_dir), PATH=f"{BUILD}/bin:{os.environ['PATH']}")
    done = run("sh", "-c", command, cwd=daemon.folder, env=env, check=False)
    assert done.returncode in (0, 1), f"{command}: {done.stderr}"
    return done.stdout + done.stderr


@pytest.mark.parametrize("page", ON_THE_DEMO)
def test_the_examples_print_what_they_show(demo, page):
    examples = re.findall(r"^\$ (.+)\n((?:(?!\$ ).*\n)*)", "".join(blocks(ROOT / page, "console")), re.M)
    assert examples
    for command, shown in examples:
        # What the command before has caused may take a moment to show.
        def prints_what_is_shown():
            output = shell(demo, command)
            missing = [line for line in shown.splitlines() if not is_printed(line, output)]
            if missing:
                print(f"{missing} is not in\n{output}")
            return not missing
        demo.wait_for(prints_what_is_shown, f"`{command}` to print what {page} shows", 30)


def test_what_dev_run_suggests_works(demo):
    commands = re.findall(r"^  (weft .*)", (ROOT / "etc/demo.txt").read_text(), re.M)
    assert len(commands) > 3 and all(shell(demo, command) for command in commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def with_stand_ins(block, folder):
    """The files and groups that an example names are the reader's own, so stand-ins take their place."""
    block = re.sub(r"\bgroup: \w+", "group: root", block)

    def stand_in(match):
        path = folder / match[1]
        path.write_text("a-secret-of-more-than-thirty-two-letters\n" if "secret" in match[1] else "")
        if match[1] == "token_file":
            path = folder / f"token{match.start()}"
            path.write_text(f"a-token-of-its-own-{match.start()}\n")
        if match[1] in ("certificate_file", "key_file", "client_ca_file"):
            path = identity(folder, "api")
        path.chmod(0o600)
        return f"{match[1]}: {path}"
    return re.sub(r"\b(\w*secret_file|partitions_file|node_name_map|plugin|token_file|client_ca_file"
                  r"|certificate_file|key_file(?=: \S*\.key\b)): [^\s,}]+", stand_in, block)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml")], ids=lambda page: page.name)
def test_configuration_examples_are_valid(page, tmp_path):
    """A block whose first line is a comment that names a .yml file is another program's."""
    for block in blocks(page, "yaml"):
        if re.match(r"\s*#.*\.yml\b", block):
            continue
        (tmp_path / "weft.yaml").write_text(with_stand_ins(block, tmp_path))
        run(WEFTD, "--check-config", "--config", tmp_path / "weft.yaml")


@pytest.mark.parametrize("name", ["commands.md", "api.md", "openapi.json"])
def test_the_references_are_current(name):
    assert (ROOT / "docs" / name).read_text() == (BUILD / "app" / name).read_text(), "run ./dev docs"


def test_every_route_is_documented():
    routes = set(openapi.DOCUMENT["paths"])
    assert "/v1/status" in routes
    assert routes - set(re.findall(r"/v1/[a-z_/-]+", (ROOT / "docs/api.md").read_text())) == set()


def test_every_route_for_reading_replies_as_its_schema_says(lab):
    daemon = lab.start(Watched, "--sim", DEMO, config="keys: {m_key: 2}\n" + nvme_on_loopback()).polled()
    daemon.cli("tenant", "create", "blue")
    daemon.cli("tenant", "add", "blue", "gpu16")
    daemon.cli("job", "start", "7", "gpu[01-04]")
    samples = {"from": "gpu01", "to": "storage2", "without": "spine1", "node": "leaf1", "hosts": "gpu01",
               "name": "blue", "id": "7", "job": "7",
               "host": "nqn.2026-01.org.example:h"}
    for path, methods in openapi.DOCUMENT["paths"].items():
        if operation := methods.get("get"):
            query = "&".join(f"{each['name']}={samples[each['name']]}"
                             for each in operation.get("parameters", []) if each["required"])
            status, reply = call(daemon, "GET", f"{path}?{query}")
            assert status == 200, reply
            schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
            assert openapi.departures(reply, schema, path) == []


def test_every_configuration_key_is_documented():
    keys = set(re.findall(r'"(\w+)"', " ".join(re.findall(r"\.allow\(\s*\{(.*?)\}\)", SOURCE, re.S))))
    assert "sweep_interval" in keys
    assert keys - set(re.findall(r"\w+", CODE)) == set()


def test_every_field_of_the_status_is_documented(demo):
    status = demo.status()
    fields = {*status, *(field for part in status.values() if isinstance(part, dict) for field in part)}
    assert fields - set(re.findall(r"`(\w+)`", (ROOT / "docs/api.md").read_text())) == set()
