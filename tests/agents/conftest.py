"""These tests run other makers' programs, so only in a network that has nothing but loopback."""

import fcntl
import socket
import struct

import pytest

_SET_FLAGS, _UP = 0x8914, 0x1


@pytest.fixture(scope="session", autouse=True)
def _only_loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("run `make test-agents`, which makes a network namespace for these tests")
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH14x", b"lo", _UP))
