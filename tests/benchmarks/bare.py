"""The least that reading a cluster can cost in Python. Run as a script, it prints the seconds of the reading alone."""

import gc
import json
import os
import sys
import time
from pathlib import Path

import urllib3


def listing(server, ca_file):
    pool = urllib3.PoolManager(ca_certs=ca_file, headers={"Authorization": f"Bearer {os.environ['TOKEN']}"})
    began, page = time.monotonic(), {"continue": ""}
    while "continue" in page:
        fields = {"limit": 500, "continue": page["continue"]}
        page = json.loads(pool.request("GET", f"{server}/api/v1/pods", fields=fields).data)["metadata"]
    return time.monotonic() - began


def loads(path):
    text = Path(path).read_text()
    began = time.monotonic()
    # Holding the result keeps its disposal off the clock.
    _document = json.loads(text)
    return time.monotonic() - began


if __name__ == "__main__":
    # As in our modules.
    gc.disable()
    print({"listing": listing, "loads": loads}[sys.argv[1]](*sys.argv[2:]))
