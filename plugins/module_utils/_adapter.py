"""The Ansible side of every module: masking, progress, and where errors fail the task."""

from __future__ import annotations

import contextlib
import gc
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from ansible.module_utils.basic import AnsibleModule

from ._argument_specs import CONNECTION_SPEC
from ._engine.api.secrets import logins_in, pasted_key, secrets_in_kubeconfig, secrets_in_prometheus, secrets_in_url
from ._engine.errors import EvenkeelError, EvenkeelWarning
from ._engine.wording import printable

try:
    # The ansible-core that has this masks only what is registered with it, and ignores no_log_values.
    from ansible.module_utils.secrets import (  # type: ignore[import-not-found, unused-ignore]
        mask_secrets,
        register_secrets,
    )

    HAS_SECRET_REGISTRY = True
except ImportError:
    HAS_SECRET_REGISTRY = False


# What K8S_AUTH_HOST and the variables beside it say about one cluster.
_OF_THE_HOST = ("host", "api_key", "username", "password", "validate_certs", "ca_cert", "client_cert", "client_key")
# The options that are not secret as a whole, and what finds the secrets in each.
_SECRETS_WITHIN: dict[str, Callable[[object], Iterator[str]]] = {
    "kubeconfig": secrets_in_kubeconfig,
    **dict.fromkeys(("host", "proxy"), secrets_in_url),
    **dict.fromkeys(("client_key", "key_file", "client_cert", "cert_file"), pasted_key),
    "policy": logins_in,
    "prometheus": secrets_in_prometheus,
}


class Module(AnsibleModule):
    """An AnsibleModule that also masks the secrets within options, and can report its progress.

    No other code in a module uses a private name of Ansible.
    """

    @property
    def diff_mode(self) -> bool:
        return bool(self._diff)

    def progress(self, line: str) -> None:
        """Hands a line to ProgressAction, if that follows this run. A line that cannot be written is dropped."""
        with contextlib.suppress(KeyError, OSError), Path(os.environ["_EVENKEEL_PROGRESS"]).open("r+b") as file:
            file.seek(0, os.SEEK_END)
            file.write(self.for_terminal(line).replace("\n", " ").encode() + b"\n")

    def for_terminal(self, text: str) -> str:
        """With its control characters spelled out. Secrets go first, since one would no longer match its mask."""
        if HAS_SECRET_REGISTRY:
            text = mask_secrets(text)
        for secret in sorted(filter(None, self.no_log_values), key=len, reverse=True):
            text = text.replace(secret, "********")
        return "\n".join(map(printable, text.split("\n")))

    def _load_params(self) -> None:
        """Between this step and the next, AnsibleModule has the arguments but has not checked or logged them."""
        super()._load_params()  # type: ignore[no-untyped-call]
        self._settle_connection(self.params)
        self._with_secrets: list[str] = []
        for name, find in _SECRETS_WITHIN.items():
            if secrets := set(find(self.params.get(name) or os.environ.get(f"K8S_AUTH_{name.upper()}"))):
                self._with_secrets.append(name)
                self.no_log_values.update(secrets)
                if HAS_SECRET_REGISTRY:
                    register_secrets(secrets)

    def _log_invocation(self) -> None:
        """AnsibleModule escapes and rewrites what it logs, after which a secret may no longer match its mask."""
        params = self.params
        self.params = params | dict.fromkeys(self._with_secrets, "NOT_LOGGING_PARAMETER")
        super()._log_invocation()  # type: ignore[no-untyped-call]
        self.params = params

    @staticmethod
    def _settle_connection(params: dict[str, Any]) -> None:
        """Make the task's options win over the variables, which fill in only the names that params lacks."""
        for name, option in CONNECTION_SPEC.items():
            for spelling in (name, *option.get("aliases", ())):
                if params.get(spelling, "") in (None, ""):
                    params.pop(spelling, None)
                elif name not in params:
                    params[name] = params.pop(spelling)
        # A task that names its cluster must not be led to another by variables that a job's credential has set.
        theirs = os.environ.get("K8S_AUTH_HOST", "").rstrip("/")
        own = (
            str(params["host"]).rstrip("/") != theirs if "host" in params else params.keys() & {"kubeconfig", "context"}
        )
        if theirs and own:
            params.update({name: None for name in _OF_THE_HOST if name not in params})


def run(argument_spec: dict[str, Any], job: Callable[[Module], dict[str, Any]], **module_options: Any) -> NoReturn:
    """Run a module: the job gets its checked arguments and returns the result."""
    # A cluster is millions of objects that live to the end. Searching them for cycles would take a third of the time.
    gc.disable()
    with contextlib.suppress(KeyError, OSError):
        os.chdir(os.environ["_EVENKEEL_START"])
    options = {"supports_check_mode": True, **module_options}
    module = Module({**CONNECTION_SPEC, **argument_spec}, **options)  # type: ignore[no-untyped-call]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", EvenkeelWarning)
        try:
            result = job(module)
        except EvenkeelError as error:
            result = {"failed": True, "msg": str(error)}
    gc.freeze()  # Python would otherwise search them once more as it exits.
    raised = [str(warning.message) for warning in caught if warning.category is EvenkeelWarning]
    for warning in (*raised, *(result.pop("warnings", None) or ())):
        module.warn(module.for_terminal(warning))
    # Ansible prints these as they are, and the rest of a result as JSON or YAML.
    if "msg" in result:
        result["msg"] = module.for_terminal(result["msg"])
    diff = result.get("diff") or []
    for entry in diff if isinstance(diff, list) else [diff]:
        entry.update({key: module.for_terminal(text) for key, text in entry.items() if isinstance(text, str)})
    if result.get("failed"):
        module.fail_json(**{"msg": "The task failed.", **result})
    module.exit_json(**result)
