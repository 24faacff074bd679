"""Ports for programs that cannot be handed a listening socket."""

import atexit
import random
import socket

# Below the range from which the kernel gives ports to outgoing connections.
CANDIDATES = range(20000, 32000)


def reserve_port():
    """A free TCP port. Holding the UDP port of the same number keeps other labs off it for as long as we live."""
    for port in random.SystemRandom().sample(CANDIDATES, 200):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            with socket.socket() as trial:
                trial.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            atexit.register(claim.close)
            return port
    raise RuntimeError("Found no free port on 127.0.0.1")
