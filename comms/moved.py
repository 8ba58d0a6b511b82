"""Released import paths. Each still gives the very module that now lives in a package."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

MOVED = {
    "comms.agent_text": "comms.agent.wording",
    "comms.blocking": "comms.client.blocking",
    "comms.calls": "comms.client.calls",
    "comms.config": "comms.system.config",
    "comms.errors": "comms.protocol.errors",
    "comms.home": "comms.system.home",
    "comms.identity": "comms.system.identity",
    "comms.inert": "comms.protocol.inert",
    "comms.intake": "comms.protocol.intake",
    "comms.launch": "comms.client.launch",
    "comms.limits": "comms.protocol.limits",
    "comms.records": "comms.protocol.records",
    "comms.session": "comms.client.session",
    "comms.stop": "comms.client.stop",
    "comms.tools": "comms.agent.tools",
    "comms.wire": "comms.protocol.wire",
    "comms.tasks": "comms.client",  # only so that the two below have a parent
    "comms.tasks.client": "comms.client.tasks",
    "comms.tasks.records": "comms.protocol.task_records",
    "comms.workers.client": "comms.client.workers",
    "comms.workers.records": "comms.protocol.worker_records",
}


class Forwarder:
    """The last finder on `sys.meta_path`, so Python asks it only about a path with no file."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in MOVED:
            return None
        from importlib.machinery import ModuleSpec

        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's own empty module will do, since `exec_module` replaces it."""

    def exec_module(self, module: ModuleType) -> None:
        from importlib import import_module

        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
