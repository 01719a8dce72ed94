"""What infiniband-diags see on a fabric, whichever manager runs it."""
import re
from dataclasses import dataclass
from pathlib import Path

from lab import run

PORT_INFO, PKEY_TABLE, FORWARDING_TABLE = 0x15, 0x16, 0x19


@dataclass
class Host:
    id: str
    guid: str
    switch_id: str
    switch_port: int


def hosts_in(topology):
    """In the order of a file from mkfabric: node00000 first."""
    found = re.findall(r'^Ca\s+1 "(H-\w+)".*\n\[1\]\((\w+)\)\s+"(S-\w+)"\[(\d+)\]', Path(topology).read_text(), re.M)
    return [Host(name, f"{int(guid, 16):#018x}", switch, int(port)) for name, guid, switch, port in found]


def lids(fabric):
    """By port GUID."""
    listing = fabric.tool("ibnetdiscover", "-p")
    return {guid: int(lid) for lid, guid in re.findall(r"^(?:CA|SW)\s+(\d+)\s+\d+ (0x\w{16})", listing, re.M)}


def pkeys(fabric, lid, port=None):
    """Up to the last slot in use."""
    listing = fabric.tool("smpquery", "pkeys", lid, *([port] if port else []))
    table = [int(key, 16) for key in re.findall(r"0x(\w{4})\b", listing)]
    while table and not table[-1] & 0x7FFF:
        table.pop()
    return table


def port_info(fabric, lid, port=None):
    listing = fabric.tool("smpquery", "portinfo", lid, *([port] if port else []))
    return dict(re.findall(r"^(\w+):\.+(.*)$", listing, re.M))


def is_master(fabric, host):
    said = fabric.tool("sminfo", check=False)
    return "SMINFO_MASTER" in said and f"guid {int(host.guid, 16):#x}," in said


class Tapped:
    """Stands for an Ibsim when a program is started `on` it, and records the Sets that the program sends."""

    def __init__(self, fabric, name):
        self.fabric, self.log, self.library = fabric, fabric.folder / f"{name}.sets", fabric.folder / "set_log.so"
        self.log.touch()
        if not self.library.exists():
            run("cc", "-shared", "-fPIC", "-o", self.library, Path(__file__).with_name("set_log.c"), "-libumad")

    def launch(self, command, host=None):
        command, env = self.fabric.launch(command, host)
        return command, dict(env, LD_PRELOAD=f"{self.library} {env['LD_PRELOAD']}", SET_LOG=str(self.log))

    def sets(self):
        """(attribute, state, physical state) for each."""
        return [tuple(map(int, line.split())) for line in self.log.read_text().splitlines()]

    def count(self, attribute):
        return sum(1 for each in self.sets() if each[0] == attribute)

    def state_changes(self):
        return [each for each in self.sets() if each[0] == PORT_INFO and each[1:] != (0, 0)]
