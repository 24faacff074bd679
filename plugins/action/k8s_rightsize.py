# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._ansible.modules import InPlaceAction
from ..plugin_utils._ansible.progress import ProgressAction


class ActionModule(ProgressAction, InPlaceAction):
    """Runs the module k8s_rightsize, and shows its progress."""
