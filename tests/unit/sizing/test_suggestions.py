import re
from types import SimpleNamespace

import pytest

from plugins.module_utils._engine.cluster.scope import Scope
from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.sizing.container_size import Demand
from plugins.module_utils._engine.sizing.cron_jobs import read_cron_jobs
from plugins.module_utils._engine.sizing.history import parse_window, pod_patterns
from plugins.module_utils._engine.sizing.subjects import find_subjects
from plugins.module_utils._engine.sizing.suggestions import suggest_all
from plugins.module_utils._engine.sizing.tuning import Tuning, read_tuning
from plugins.module_utils._engine.sources.dumps import read_snapshot
from plugins.modules.k8s_qos_audit import ARGUMENT_SPEC
from tests.unit.auditing import Audited, autoscaler, container, kill_for_memory, limit_range, measure, quota

MIB, DAY = 1024**2, 86400
ON = {"a": 1}
SET = {"limits": "set"}


@pytest.fixture
def c(tmp_path):
    return Audited(tmp_path)


def subject_of(c):
    (subject,) = find_subjects(read_snapshot(str(c.dump(c.file))), Scope.from_options({}))
    return subject


def suggestion(c, cpu=300, memory=200, span=7 * DAY, autoscalers_read=True, sizing=None, named=(), api=None, **seen):
    subject = subject_of(c)
    read_cron_jobs(api, [subject])
    if autoscalers_read:
        subject.snapshot.kinds.add("HorizontalPodAutoscaler")
    subject.history = {
        each.name: Demand({"cpu": cpu, "memory": memory * MIB}, span, c.now, **seen) for each in subject.containers
    }
    return suggest_all(subject.snapshot, [subject], Scope(frozenset(named)), read_tuning(sizing))[subject.ref]


def resources(suggested):
    (patched,) = suggested.patch["spec"]["template"]["spec"]["containers"]
    return patched["resources"]


def memory_limit(suggested):
    return resources(suggested).get("limits", {}).get("memory")


def test_cpu_is_the_percentile_and_memory_the_peak_and_a_margin(c):
    c.deployment("web", on=ON)

    assert resources(suggestion(c)) == {"requests": {"cpu": "300m", "memory": "230Mi"}}


@pytest.mark.parametrize(
    ("limit", "by_default", "when_asked"), [(None, None, "230Mi"), ("2Gi", None, "460Mi"), ("210Mi", "230Mi", "230Mi")]
)
def test_a_memory_limit_is_raised_but_added_or_lowered_only_when_asked(c, limit, by_default, when_asked):
    c.deployment("web", on=ON, limits={"memory": limit})

    assert memory_limit(suggestion(c)) == by_default
    assert memory_limit(suggestion(c, sizing=SET)) == when_asked


def test_a_guaranteed_pod_keeps_its_memory_rather_than_its_class_or_its_limit_falling(c):
    c.deployment("web", on=ON, cpu="400m", memory="1Gi", limits={"cpu": "400m", "memory": "1Gi"})

    kept = suggestion(c)

    assert kept.patch is None
    assert "app keeps its memory, to stay Guaranteed without a lower limit" in kept.notes
    assert resources(suggestion(c, memory=1000)) == {side: {"memory": "1150Mi"} for side in ("requests", "limits")}
    assert resources(suggestion(c, sizing=SET)) == {side: {"memory": "230Mi"} for side in ("requests", "limits")}


def test_a_limit_above_the_limit_range_is_not_lowered_to_it(c):
    c.deployment("web", on=ON, memory="1Gi", limits={"memory": "2Gi"})
    limit_range(c, max={"memory": "1Gi"})

    assert resources(suggestion(c)) == {"requests": {"cpu": "300m"}}


@pytest.mark.parametrize(
    ("namespace", "priority", "sized_unnamed"),
    [("kube-system", None, False), ("cni", 2_000_001_000, False), ("shop", 1_000_000, True)],
)
def test_what_the_cluster_depends_on_is_sized_only_when_named(c, namespace, priority, sized_unnamed):
    c.daemonset("agent", on=ON, namespace=namespace, priority=priority)

    assert bool(suggestion(c).patch) == sized_unnamed
    assert resources(suggestion(c, named=[namespace])) == {"requests": {"cpu": "300m", "memory": "230Mi"}}


def variable(name, value):
    return {"env": [{"name": name, "value": value} if isinstance(value, str) else {"name": name, "valueFrom": value}]}


def running(c, launch, volumes=(), limit="4Gi"):
    app = container("app", {"cpu": "500m", "memory": "4Gi"}, limit and {"memory": limit})
    app |= {"image": "example.test/app:1"} | launch
    c.deployment("svc", on=ON, spec={"containers": [app], "volumes": list(volumes)})


@pytest.mark.parametrize(
    ("launch", "limit"),
    [
        (variable("JAVA_TOOL_OPTIONS", "-Xms256m -Xmx3g"), None),
        ({"command": ["sh", "-c", "exec java -XX:MaxHeapSize=3221225472 -jar app.jar"]}, None),
        ({"args": ["-Xmx$(HEAP)"]}, None),
        ({"args": ["-Xmx1G"]}, "1868Mi"),
        ({"command": ["/usr/bin/java", "Main"]}, None),
        (variable("OPTS", "-XX:MaxRAMPercentage=75"), None),
        (variable("ES_JAVA_OPTS", {"configMapKeyRef": {"name": "tuning", "key": "jvm"}}), None),
        ({"image": "example.test/library/eclipse-temurin:21"}, None),
        (variable("NODE_OPTIONS", "--max-old-space-size=3072"), None),
        ({"command": ["node", "--max_old_space_size=1024", "server.js"]}, "1868Mi"),
        ({"command": ["node", "server.js"]}, None),
        ({"command": ["dotnet", "Shop.dll"]}, None),
        (variable("GOMEMLIMIT", "3GiB"), None),
        (variable("GOMEMLIMIT", "1024MiB"), "1868Mi"),
        (variable("BUDGET", {"resourceFieldRef": {"resource": "limits.memory"}}), None),
        ({"args": ["--maxmemory", "3gb", "--maxmemory-policy", "allkeys-lru"]}, None),
        ({"image": "example.test/memcached:1", "args": ["-m", "3072"]}, None),
        ({"command": ["python", "-m", "shop"]} | variable("BROKER", "kafka:9092"), "1380Mi"),
        (variable("NODE_NAME", {"fieldRef": {"fieldPath": "spec.nodeName"}}), "1380Mi"),
        (variable("GOMAXPROCS", {"resourceFieldRef": {"resource": "limits.cpu"}}), "1380Mi"),
    ],
)
def test_even_when_asked_a_limit_keeps_room_for_what_the_program_may_take(c, launch, limit):
    running(c, launch)

    suggested = suggestion(c, cpu=500, memory=600, sizing=SET)

    assert (suggested.patch and memory_limit(suggested)) == limit
    assert bool(suggested.notes) == (limit != "1380Mi")


def test_a_limit_that_a_file_tells_is_not_lowered(c):
    told = {"path": "limit", "resourceFieldRef": {"containerName": "app", "resource": "limits.memory"}}
    running(c, {}, [{"name": "about", "downwardAPI": {"items": [told]}}])

    assert memory_limit(suggestion(c, sizing=SET)) is None


def test_a_jvm_gets_no_limit_that_would_shrink_its_default_heap(c):
    running(c, {"command": ["java", "-jar", "app.jar"]}, limit=None)

    suggested = suggestion(c, sizing=SET)

    assert memory_limit(suggested) is None
    assert "since it seems to run a JVM, which sizes itself by the limit" in suggested.notes[0]


def test_a_request_that_sizes_the_program_is_not_lowered(c):
    running(c, variable("HEAP", {"resourceFieldRef": {"resource": "requests.memory"}}))

    assert resources(suggestion(c)) == {"requests": {"cpu": "300m"}}


def test_a_workload_that_fits_gets_no_patch(c):
    c.deployment("web", on=ON, cpu="290m", memory="240Mi", limits={"memory": "240Mi"})

    assert suggestion(c).patch is None
    assert resources(suggestion(c, cpu=600))["requests"]["cpu"] == "600m"


def test_less_than_a_day_gives_no_patch(c):
    c.deployment("web", on=ON)

    short = suggestion(c, span=DAY - 300)

    assert (short.patch, short.notes) == (None, ["app has 23h history, and a patch needs 24h"])
    assert suggestion(c, span=DAY).patch


def test_what_an_autoscaler_scales_on_is_left_alone(c):
    c.deployment("web", on=ON)
    assert suggestion(c, autoscalers_read=False).patch is None

    autoscaler(c, "web", "cpu")

    assert resources(suggestion(c)) == {"requests": {"memory": "230Mi"}}


@pytest.mark.parametrize(
    ("request_", "limit", "memory_limit", "p95", "expected"),
    [
        ("100m", "200m", None, 195, ("195m", "400m")),
        ("1", "2", None, 300, ("300m", None)),
        ("1", "1", "64Mi", 300, (None, None)),
        ("500m", "500m", "64Mi", 480, ("625m", "625m")),
        ("1", "1", "64Mi", 950, ("2", "2")),
    ],
)
def test_a_cpu_limit_never_falls_and_guaranteed_stays_so(c, request_, limit, memory_limit, p95, expected):
    c.deployment("web", on=ON, cpu=request_, limits={"cpu": limit, "memory": memory_limit})

    patched = resources(suggestion(c, cpu=p95))

    assert (patched["requests"].get("cpu"), patched.get("limits", {}).get("cpu")) == expected


def test_a_container_that_was_killed_gets_more_than_it_had(c):
    kill_for_memory(c.deployment("web", on=ON, limits={"memory": "400Mi"}).pods[0])

    assert resources(suggestion(c))["limits"] == {"memory": "600Mi"}


def test_a_kill_that_only_prometheus_remembers_keeps_the_raised_limit(c):
    c.deployment("web", on=ON, cpu="300m", memory="600Mi", limits={"cpu": "300m", "memory": "600Mi"})

    assert suggestion(c, cpu=200, killed_at=400 * MIB, sizing=SET).patch is None
    assert resources(suggestion(c, cpu=200, sizing=SET))["limits"] == {"memory": "230Mi"}


def test_throttling_in_short_bursts_raises_the_limit_alone(c):
    c.deployment("web", on=ON, cpu="300m", limits={"cpu": "1"})

    assert "limits" not in resources(suggestion(c, throttled=0.2))
    patched = resources(suggestion(c, throttled=0.3))
    assert (patched["requests"]["cpu"], patched["limits"]["cpu"]) == ("300m", "2")


def test_growing_memory_gets_a_limit_for_another_week(c):
    c.deployment("web", on=ON, limits={"memory": "256Mi"})

    patched = resources(suggestion(c, growth=100 * MIB))

    assert (patched["requests"]["memory"], patched["limits"]["memory"]) == ("230Mi", "345Mi")


@pytest.mark.parametrize(("days", "limit", "expected"), [(6, "2Gi", "460Mi"), (8, "2Gi", None), (8, None, None)])
def test_a_memory_limit_falls_only_if_the_history_covers_a_start(c, days, limit, expected):
    c.deployment("web", on=ON, memory="1Gi", limits={"memory": limit}, age=days * DAY)

    patched = resources(suggestion(c, sizing=SET))

    assert (patched["requests"]["memory"], patched.get("limits", {}).get("memory")) == ("230Mi", expected)


def test_no_more_than_a_node_can_give(c):
    c.node("large", cpu="64", taints=["other=team:NoSchedule"])
    c.deployment("web", on=ON)

    assert resources(suggestion(c, cpu=4000))["requests"]["cpu"] == "4"
    large = suggestion(c, cpu=4100)
    assert "cpu" not in resources(large)["requests"]
    assert large.notes == ["a pod would request 4100m of cpu, and its largest node can give 4"]


def test_suggestions_share_what_the_quota_has_left(c):
    for name in ("api", "web"):
        c.deployment(name, on={"a": 2})
    quota(c, "requests.cpu", hard="1", used="400m")
    snapshot = read_snapshot(str(c.dump(c.file)))
    snapshot.kinds.add("HorizontalPodAutoscaler")
    subjects = find_subjects(snapshot, Scope())
    for subject in subjects:
        subject.history = {"app": Demand({"cpu": 300, "memory": 50 * MIB}, DAY, c.now)}

    api, web = suggest_all(snapshot, subjects, Scope(), Tuning()).values()

    assert resources(api)["requests"]["cpu"] == "300m"
    assert web.patch is None
    assert web.notes == ["it needs 400m more of requests.cpu, and ResourceQuota share has 200m left"]


def test_one_sample_shows_the_under_requested_and_lowers_nothing(c):
    for name, use in (("idle", "10m"), ("warm", "1600m"), ("hot", "3")):
        measure(c, c.deployment(name, on=ON, cpu="1").pods[0], cpu=use, memory="64Mi")

    result = c.audit()

    shown = [(line["workload"], line["suggested_request"]) for line in result["suggestions"]]
    assert shown == [("Deployment/hot", None), ("Deployment/warm", None)]
    assert "2 containers far above the request, by 2.6 cores" in result["summary"]["sizing"]["message"]
    assert "prometheus option" in result["summary"]["sizing"]["message"]
    assert "Lower" not in c.found("use-below-request")["idle"]["remedy"]


def test_a_patch_keeps_within_the_limit_range(c):
    c.deployment("web", on=ON, cpu="2", limits={"cpu": "2"})
    limit_range(c, min={"memory": "256Mi"}, max={"memory": "1Gi"}, maxLimitRequestRatio={"cpu": "2.5"})

    assert resources(suggestion(c))["requests"] == {"cpu": "800m", "memory": "256Mi"}
    large = suggestion(c, memory=1000)
    assert "memory" not in resources(large)["requests"]
    assert large.notes == ["app needs more memory than its LimitRange allows"]


def test_sidecars_are_patched_and_injected_containers_are_not(c):
    web = c.deployment("web", on=ON, spec={"initContainers": [container("setup"), container("logs", sidecar=True)]})
    web.pods[0]["spec"]["containers"].append(container("mesh"))

    suggested = suggestion(c)

    patched = suggested.patch["spec"]["template"]["spec"]
    assert {key: [each["name"] for each in patched[key]] for key in patched} == {
        "initContainers": ["logs"],
        "containers": ["app"],
    }
    assert suggested.notes == ["mesh is injected, and not in the template"]


def test_a_job_is_patched_only_through_its_cron_job(c):
    job = c.job("report-29000000", on=ON)
    assert suggestion(c).patch is None

    job.owner["metadata"]["ownerReferences"] = [{"apiVersion": "batch/v1", "kind": "CronJob", "name": "report"}]

    assert suggestion(c).patch["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]


@pytest.mark.parametrize(
    ("kind", "name", "earlier", "stranger"),
    [
        ("deployment", "web", "web-5d9c7b6f4d-x2x7q", "web-db-x2x7q"),
        ("deployment", "web", "web-75c8f9b6d-x2x7q", "web-api-5d9c7b6f4d-x2x7q"),
        ("deployment", "a.b", "a.b-5d9c7b6f4d-x2x7q", "axb-5d9c7b6f4d-x2x7q"),
        ("deployment", "w" * 50, "w" * 50 + "-5d9c7b6x2x7q", "w" * 50 + "-api-5d9x2x7q"),
        ("deployment", "w" * 47, "w" * 47 + "-75c8f9b6d-x2x7q", "w" * 47 + "-x2x7q"),
        ("statefulset", "db", "db-12", "db-backup-0"),
        ("daemonset", "agent", "agent-x2x7q", "agent-proxy"),
    ],
)
def test_history_covers_past_pods_and_no_namesake(c, kind, name, earlier, stranger):
    (pod,) = getattr(c, kind)(name, on=ON).pods

    matches = re.compile("|".join(pod_patterns(subject_of(c)))).fullmatch

    assert matches(pod["metadata"]["name"])
    assert matches(earlier)
    assert not matches(stranger)


@pytest.mark.parametrize(
    ("sizing", "requests"),
    [
        ({"cpu_headroom": 50, "memory_headroom": 0}, {"cpu": "450m", "memory": "200Mi"}),
        ({"min_cpu": "0.5", "min_memory": "1Gi"}, {"cpu": "500m", "memory": "1024Mi"}),
        ({"min_cpu": "200m", "min_memory": "100Mi", "limits": None}, {"cpu": "300m", "memory": "230Mi"}),
    ],
)
def test_headroom_and_floors(c, sizing, requests):
    c.deployment("web", on=ON)

    assert resources(suggestion(c, sizing=sizing)) == {"requests": requests}


def test_a_limit_keeps_its_margin_whatever_the_headroom(c):
    c.deployment("web", on=ON)

    assert memory_limit(suggestion(c, sizing=SET | {"memory_headroom": 0})) == "230Mi"


def test_a_floor_keeps_a_guaranteed_pod_so(c):
    c.deployment("web", on=ON, cpu="400m", memory="240Mi", limits={"cpu": "400m", "memory": "240Mi"})

    assert resources(suggestion(c, sizing={"min_cpu": "600m"})) == {
        "requests": {"cpu": "600m"},
        "limits": {"cpu": "600m"},
    }


def test_limits_that_are_kept_cap_the_requests_and_the_need_is_told(c):
    c.deployment("web", on=ON, cpu="310m", memory="64Mi", limits={"cpu": "310m", "memory": "210Mi"})

    kept = suggestion(c, sizing={"limits": "keep"})

    assert resources(kept) == {"requests": {"memory": "210Mi"}}
    assert [(each.resource, each.evidence.rpartition("; ")[2]) for each in kept.withheld + kept.resizes] == [
        ("cpu", "app needs a cpu limit of 620m, but sizing.limits is keep"),
        ("memory", "app needs a memory limit of 230Mi, but sizing.limits is keep"),
    ]
    assert resources(suggestion(c))["limits"] == {"cpu": "620m", "memory": "230Mi"}


@pytest.mark.parametrize(
    ("sizing", "words"),
    [
        ({"cpu_percentile": 0.95}, "sizing.cpu_percentile must be a percentage from 50 to 100, not 0.95"),
        ({"cpu_percentile": 100.5}, "not 100.5"),
        ({"cpu_percentile": float("nan")}, "not nan"),
        ({"cpu_headroom": -1}, "sizing.cpu_headroom must be a percentage from 0 to 300"),
        ({"memory_headroom": 10**400}, "sizing.memory_headroom must be"),
        ({"min_cpu": "100"}, "sizing.min_cpu must be from 1m to 4, not 100. Is its unit right"),
        ({"min_cpu": "0"}, "sizing.min_cpu must be from"),
        ({"min_memory": "64m"}, "sizing.min_memory must be from 8Mi to 16Gi, not 64m"),
        ({"min_memory": "64MB"}, "sizing.min_memory: '64MB' is not a quantity"),
    ],
)
def test_a_value_out_of_range_is_an_error(c, sizing, words):
    with pytest.raises(InputError, match=words):
        c.audit(sizing=sizing)


def test_the_modules_defaults_are_the_rules_own():
    options = ARGUMENT_SPEC["sizing"]["options"]

    assert read_tuning({name: option["default"] for name, option in options.items()}) == read_tuning(None)


def test_a_few_short_runs_lower_no_limit(c):
    c.job("report", on=ON, memory="1Gi", limits={"memory": "2Gi"})

    assert not suggestion(c, span=3600, runs=2).resizes
    assert not suggestion(c, span=1500, runs=3).resizes
    assert suggestion(c, span=3600, runs=3, sizing=SET).resources["app"]["limits"] == {"memory": "2048Mi"}
    assert suggestion(c, sizing=SET).resources["app"]["limits"] == {"memory": "460Mi"}


def test_windows():
    assert parse_window("1w1d12h") == 8.5 * DAY
    for text in ("", "7", "0d", "7 days", "7d]) or vector(1", "99999w"):
        with pytest.raises(InputError, match="write it like"):
            parse_window(text)


@pytest.mark.parametrize(
    ("argument", "today", "suggested"),
    [
        ("-Xmx3g", "8Gi", "3533Mi"),
        ("-Xmx3g", "2Gi", None),
        ("-Xmx3g", "512Mi", "1380Mi"),
        ("-Xmx1g", "4Gi", "1380Mi"),
        ("-Xmx$(HEAP)", "4Gi", None),
        ("--maxmemory=3gb", "8Gi", "3533Mi"),
        ("--verbose", "4Gi", "1380Mi"),
    ],
)
@pytest.mark.parametrize("sizing", [None, SET])
def test_a_memory_request_is_not_cut_below_a_declared_size(c, argument, today, suggested, sizing):
    app = container("app", {"memory": today}, {"memory": "8Gi"}) | {"args": [argument]}
    c.deployment("web", on=ON, spec={"containers": [app]})

    assert resources(suggestion(c, memory=1200, sizing=sizing))["requests"].get("memory") == suggested


@pytest.mark.parametrize(("value", "patched"), [("true", False), ("ture", False), ("false", True)])
def test_an_excluded_cron_job_gets_no_patch(c, value, patched):
    job = c.job("backup-29000000", on=ON, cpu="2")
    job.owner["metadata"]["ownerReferences"] = [{"kind": "CronJob", "name": "backup", "uid": "u", "controller": True}]
    raw = {"metadata": {"namespace": "default", "name": "backup", "annotations": {"evenkeel/exclude": value}}}
    live = suggestion(c, api=SimpleNamespace(list=lambda resource, decode: ([decode(raw)], "1")))

    assert (bool(live.patch), "could not be read" in " ".join(live.notes)) == (patched, False)
    assert "the CronJob itself could not be read" in " ".join(suggestion(c).notes)
