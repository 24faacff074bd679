"""Results, one file each, so that any part can be run again alone."""

import json

from . import STORE


def save(part, name, result):
    path = STORE / part / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(result, indent=1))


def load(part):
    return {path.stem: json.loads(path.read_text()) for path in sorted((STORE / part).glob("*.json"))}
