"""Sends Sets to the SA through libibumad, as a host's driver would. Usage: sa_request.py ATTRIBUTE:MASK:RECORD...

All three are in hex, and "{gid}" in a record stands for the local port's GID. Prints the record of each reply.
"""
import ctypes
import re
import struct
import subprocess
import sys

SA_CLASS, SET = 3, 2

ctypes.CDLL("libibumad.so.3", ctypes.RTLD_GLOBAL)
umad = ctypes.CDLL(None)  # So that a preloaded library comes first.
status = subprocess.check_output(["ibstat"], text=True)
manager = int(re.search(r"SM lid: (\d+)", status)[1])
gid = "fe80000000000000" + re.search(r"Port GUID: 0x(\w{16})", status)[1]

umad.umad_init()
port = umad.umad_open_port(None, 0)
agent = umad.umad_register(port, SA_CLASS, 2, 0, None)
start = umad.umad_size()
for transaction, request in enumerate(sys.argv[1:]):
    attribute, mask, record = request.format(gid=gid).split(":")
    mad = struct.pack(">4B4xQH30xQ", 1, SA_CLASS, 2, SET, transaction, int(attribute, 16), int(mask, 16))
    buffer = ctypes.create_string_buffer(bytes(start) + mad + bytes.fromhex(record), start + 256)
    umad.umad_set_addr(buffer, manager, 1, 0, ctypes.c_uint(0x80010000))
    umad.umad_send(port, agent, buffer, 256, 30000, 0)
    assert umad.umad_recv(port, buffer, ctypes.byref(ctypes.c_int(256)), 60000) >= 0 and umad.umad_status(buffer) == 0
    reply = buffer.raw[start:]
    assert reply[4:6] == bytes(2), f"status {reply[4:6].hex()} for {request}"
    print(reply[56:56 + len(record) // 2].hex())
