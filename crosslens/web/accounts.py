"""Which account of this machine is at the other end of a connection, as Linux's socket diagnostics tell it.

The structures are those of sock_diag(7) and <linux/inet_diag.h>. Asking for one socket takes microseconds, where
reading /proc/net/tcp would walk them all.
"""

import ipaddress
import os
import socket
import struct

Endpoint = tuple[str, int]  # an address and a port

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ANY_STATE = _NO_COOKIE = 0xFFFFFFFF
_HEADER = struct.Struct("=IHHII")  # nlmsghdr: length, type, flags, sequence, sender
_REQUEST = struct.Struct("=BBxxI36sIII")  # inet_diag_req_v2: family, protocol, states, both ends, interface, cookie
_REPLY = struct.Struct("=4x4s44x12xII")  # inet_diag_msg: both ports, and the socket's uid and inode


def is_own_account(client: Endpoint, server: Endpoint) -> bool:
    """Whether the client's socket belongs to the account that runs this process. False where that can't be told."""
    try:
        return _uid_of_socket(client, server) == os.geteuid()
    except (OSError, AttributeError, ValueError, struct.error):  # another system, or no connection of this machine
        return False


def can_tell_accounts(host: str) -> bool:
    """Whether this system tells who is calling. It is tried on a connection to ourselves."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, 0), family=family) as listener:
        address = listener.getsockname()[:2]
        with socket.create_connection(address) as client:
            return is_own_account(client.getsockname()[:2], address)


def _uid_of_socket(local: Endpoint, remote: Endpoint) -> int | None:
    addresses = [ipaddress.ip_address(host) for host, _ in (local, remote)]
    family = socket.AF_INET if addresses[0].version == 4 else socket.AF_INET6
    ports = struct.pack("!HH", local[1], remote[1])
    ends = ports + b"".join(address.packed.ljust(16, b"\0") for address in addresses)
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, _ANY_STATE, ends, 0, _NO_COOKIE, _NO_COOKIE)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(1)
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0) + request)
        reply = kernel.recv(4096)
    if _HEADER.unpack_from(reply)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    found_ports, uid, inode = _REPLY.unpack_from(reply, _HEADER.size)
    # Without the socket, Linux may answer with one that listens on its port. A closed one has no inode, and says root.
    return uid if found_ports == ports and inode else None
