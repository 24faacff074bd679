#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: private_in_place
short_description: Run another module from the collection's folder (private)
version_added: 1.1.0
author: The evenkeel.k8s developers
description:
  - Private to this collection's action plugins. It may change in any release.
  - It runs the module whose file the variable C(_EVENKEEL_MODULE) names, so that Ansible need not pack the engine.
"""

EXAMPLES = r"""
- name: On the controller, this task runs through private_in_place
  evenkeel.k8s.k8s_node_utilization:
"""

import gc
import os
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    # Ansible sees these imports too, and so packs those of its own files that the real module will use.
    from ansible.module_utils import basic, secrets  # type: ignore[attr-defined, unused-ignore]  # noqa: F401
    from ansible.module_utils.common import parameters  # noqa: F401


def run_in_place(module: Path) -> None:
    gc.disable()  # as the module will, but in time for its imports
    plugins = sys.modules["evenkeel_plugins"] = ModuleType("evenkeel_plugins")
    plugins.__path__ = [str(module.parents[1])]
    import_module(f"evenkeel_plugins.modules.{module.stem}").main()


if __name__ == "__main__":
    run_in_place(Path(os.environ["_EVENKEEL_MODULE"]))
