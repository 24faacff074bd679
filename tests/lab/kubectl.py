"""The real kubectl, blind to the user's own settings."""

import subprocess

from .binaries import program


def kubectl(kubeconfig, *args, timeout=120):
    """Return what it prints."""
    command = [program("kubectl"), *map(str, args)]
    env = {"KUBECONFIG": kubeconfig, "HOME": kubeconfig.parent}
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout)
    if done.returncode:
        raise RuntimeError(f"kubectl failed: {done.stderr}")
    return done.stdout
