"""Refuses every address but loopback. Python runs this at start when its folder is on the path."""

import socket
import sys


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and arguments[0].family != socket.AF_UNIX:
        host = arguments[1][0]
    else:
        return
    if host != "127.0.0.1":
        raise RuntimeError(f"A test tried to reach {host}.")


sys.addaudithook(refuse_other_hosts)
