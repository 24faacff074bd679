"""Random pods that the API server accepts, of every QoS class."""

from tests.builder import IMAGE

UNITS = {"cpu": "m", "memory": "Mi"}
STYLES = ("none", "zero", "request", "limit", "equal", "apart")


def random_spec(dice):
    """Most containers follow the pod's style, or hardly any pod would be Guaranteed or BestEffort."""
    usual = dice.choice((("none", "zero"), ("limit", "equal"), STYLES))

    def resources(least, most):
        styles = {name: dice.choice(usual if dice.random() < 0.95 else STYLES) for name in UNITS}
        return _resources(styles, {name: dice.randint(least, most) for name in UNITS})

    def container(name):
        return {"name": name, "image": IMAGE, "resources": resources(1, 100)}

    spec = {
        "containers": [container(f"app-{number}") for number in range(dice.randint(1, 3))],
        "initContainers": [container(f"init-{number}") for number in range(dice.randint(0, 3))],
    }
    for each in spec["initContainers"]:
        if dice.random() < 0.5:
            each["restartPolicy"] = "Always"
    if dice.random() < 0.2:
        spec["containers"][0]["resources"]["limits"]["ephemeral-storage"] = "1Gi"
    if dice.random() < 0.3:
        # The pod's own must cover its containers', so they are never zero.
        own = resources(1200, 1300)
        spec["resources"] = {side: {k: v for k, v in own[side].items() if v != "0"} for side in own}
    return spec


def _resources(styles, amounts):
    requests, limits = {}, {}
    for name, style in styles.items():
        amount, double = (f"{factor * amounts[name]}{UNITS[name]}" for factor in (1, 2))
        if style in ("zero", "request", "equal", "apart"):
            requests[name] = "0" if style == "zero" else amount
        if style in ("limit", "equal", "apart"):
            limits[name] = double if style == "apart" else amount
    return {"requests": requests, "limits": limits}
