"""Child processes that cannot outlive us."""

import os
import subprocess

from .waiting import wait_until

# Only we hold the other end of the child's standard input. However we die, the pipe closes, and the subshell that
# waits on it kills the child's process group.
TETHER = 'exec 3<&0; (trap "" INT TERM; read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


class Process:
    def __init__(self, command, log, env=None, cwd=None):
        self.log = log
        with log.open("wb") as output:
            self._child = subprocess.Popen(
                ["/bin/sh", "-c", TETHER, "sh", *map(str, command)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={"PATH": os.defpath} if env is None else env,
                cwd=cwd,
                start_new_session=True,
            )
        self.pid = self._child.pid

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    @property
    def running(self):
        return self._child.poll() is None

    def signal(self, number):
        self._child.send_signal(number)

    def wait(self, timeout=300):
        """Return the exit code."""
        try:
            return self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"Still running after {timeout} s:\n{self.output[-3000:]}") from None
        finally:
            self.stop()

    def wait_until(self, condition, what, timeout=90):
        def met():
            if not self.running:
                raise RuntimeError(f"The program ended while we waited for {what}:\n{self.output[-3000:]}")
            return condition()

        return wait_until(met, f"{what} (see {self.log})", timeout, every=0.05)

    def stop(self):
        self._child.kill()
        self._child.stdin.close()
        self._child.wait()
