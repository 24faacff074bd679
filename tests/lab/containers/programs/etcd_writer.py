"""Writes one new key after another to an etcd cluster, up to 20 a second.

    etcd_writer.py SECONDS STOP_FILE URL...

As etcd's own client does, it turns to the next member when one does not answer. It prints a line of JSON for each key.
"""

import itertools
import json
import sys
import time
from base64 import b64encode
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

RATE = 20
# In seconds: for one member, and for the write. The second outlasts an election, and not the loss of a majority.
TIMEOUT, DEADLINE = 1, 10


def write(key, members):
    """True if it was acknowledged. The member that did so is first in `members` afterwards."""
    encoded = b64encode(key.encode()).decode()
    body, deadline = json.dumps({"key": encoded, "value": encoded}).encode(), time.monotonic() + DEADLINE
    while time.monotonic() < deadline:
        try:
            with urlopen(f"{members[0]}/v3/kv/put", body, TIMEOUT) as response:
                return "header" in json.load(response)
        except (OSError, HTTPException):
            members.append(members.pop(0))
            time.sleep(1 / RATE)
    return False


def main(seconds, stop_file, *urls):
    members, deadline = list(urls), time.monotonic() + float(seconds)
    for number in itertools.count():
        if time.monotonic() > deadline or Path(stop_file).exists():
            return
        key, began = f"{Path(stop_file).stem}/{number}", time.time()
        print(json.dumps({"key": key, "at": began, "acknowledged": write(key, members)}), flush=True)
        time.sleep(1 / RATE)


if __name__ == "__main__":
    main(*sys.argv[1:])
