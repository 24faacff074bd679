"""How much memory a container's program may take, as far as its spec tells. Its history shows only what it took."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..cluster.containers import Container

_UNITS = {"": 1, "k": 1024, "m": 1024**2, "g": 1024**3, "t": 1024**4}
_SIZE = re.compile(r"([0-9]{1,18})(?:([kmgt])i?)?b?", re.IGNORECASE)
_VALUE = r"[=\s]*[\"']?([^\s\"',;]*)"


class _Program(NamedTuple):
    """A runtime or a server that takes memory up to a size of its own."""

    name: str
    flag: str  # the pattern of the settings that declare that size
    unit: str | None = ""  # of a number that has none. None where we cannot read such a number
    # The pattern that gives away a program which derives the size from its container's limit, where none is declared.
    sign: str = ""


_JVM_SERVERS = "tomcat|jetty|wildfly|keycloak|jenkins|elasticsearch|opensearch|logstash|kafka|zookeeper|cassandra|solr"
_PROGRAMS = (
    _Program(
        "a JVM",
        r"-Xmx|-XX:MaxHeapSize=",
        sign=r"\bjava\b|\.jar\b|-XX:|-Xms|(?:\b|_)(?:JAVA|JVM|JDK|CATALINA|SPRING|QUARKUS)_\w*="
        rf"|^[^\s=]*\b(?:java|openjdk|jdk|jre|temurin|amazoncorretto|{_JVM_SERVERS})[0-9]*(?![\w.]|-exporter)",
    ),
    _Program(
        "Node.js",
        r"--max[-_]old[-_]space[-_]size(?![-_])",
        unit="m",
        sign=r"^(?:\S*/)?(?:node|nodejs|npm|yarn|pnpm)(?:$|[\s:@])|\bNODE_(?:OPTIONS|ENV)=",
    ),
    _Program(".NET", r"GCHeapHardLimit\b", unit=None, sign=r"\bdotnet\b|\b(?:DOTNET|ASPNETCORE|COMPlus)_\w*="),
    _Program("Go", r"\bGOMEMLIMIT="),
    _Program("MongoDB", r"--wiredTigerCacheSizeGB\b", unit="g", sign=r"^(?:\S*/)?mongo(?:d|db)?(?:$|[\s:@])"),
    _Program("Redis", r"--maxmemory(?![-\w])"),
    _Program("memcached", r"(?s:\bmemcached\b.*?)\s(?:-m(?![a-z])|--memory-limit)", unit="m"),
    _Program("PostgreSQL", r"\bshared[-_]buffers=", unit=None),
    _Program("MySQL", r"--innodb[-_]buffer[-_]pool[-_]size\b"),
)


class Runtime(NamedTuple):
    """What a container's spec says of the memory that its program takes."""

    declared: int = 0  # the bytes up to which its heap or cache may grow
    follows_limit: str | None = None  # why another limit could change what it takes, or not hold it
    follows_request: bool = False
    declares_more: bool = False  # a size that we cannot read


def runtime_of(*versions: Container) -> Runtime:
    """`versions` are one container as its template states it and as it runs, since webhooks add variables."""
    text = "\n".join(line for each in versions for line in (each.image, *each.launch))
    exposed = {resource for each in versions for resource in each.exposed}
    declared, reasons = 0, ["it is told its limit through resourceFieldRef"] * ("limits.memory" in exposed)
    unreadable = False
    for program in _PROGRAMS:
        sizes = [_bytes(value, program.unit) for value in re.findall(f"(?:{program.flag}){_VALUE}", text)]
        if not all(sizes):
            reasons.append(f"it gives {program.name} a size that we cannot read")
            # One that comes from resourceFieldRef only repeats the limit.
            unreadable = "limits.memory" not in exposed
        elif not sizes and program.sign and re.search(program.sign, text, re.MULTILINE):
            reasons.append(f"it seems to run {program.name}, which sizes itself by the limit")
        declared += max(sizes, default=0)
    return Runtime(declared, next(iter(reasons), None), "requests.memory" in exposed, unreadable)


def _bytes(value: str, default_unit: str | None) -> int:
    """Zero for what is no plain size, such as a reference to a variable."""
    if not (size := _SIZE.fullmatch(value)) or (unit := size[2] or default_unit) is None:
        return 0
    return int(size[1]) * _UNITS[unit.lower()]
