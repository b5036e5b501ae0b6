"""Run one notebook with papermill, in a kernel that can be stopped at once."""

import asyncio
import json
import logging
import os
import re
import subprocess
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from papermill.exceptions import PapermillExecutionError

from survmark.publish.errors import LESS_MEMORY, ChapterError
from survmark.publish.kernel import early_kernel

# Papermill's own inspection misses annotations such as ``int | None`` and calls them unknown.
logging.getLogger("papermill").setLevel(logging.CRITICAL)


class _Adopter(LocalProvisioner):
    """Turns the process that ``early_kernel`` started into the kernel, and starts no other."""

    early: Any

    async def launch_kernel(self, cmd: list[str], **options: Any) -> Any:
        self.process, self.pid, self.pgid = self.early, self.early.pid, self.early.pid
        with self.early.stdin as orders:
            arguments = cmd[cmd.index("-f") :]
            orders.write(json.dumps([arguments, options["env"], options["cwd"]]).encode())
        return self.connection_info


class _Kernel(AsyncKernelManager):
    launch: dict[str, Any]

    def client(self, **options: Any) -> Any:
        # A client starts by waiting for 0.2 s of silence, to drop messages that papermill ignores.
        client: Any = super().client(**options)
        receive = client.iopub_channel.get_msg
        client.iopub_channel.get_msg = lambda timeout=None: receive(timeout and timeout / 10)
        return client

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        await super().start_kernel(**options, **self.launch)


class Execution:
    """A notebook running in the background. Leaving the ``with`` block ends its processes.

    Args:
        notebook: The notebook; it is not changed.
        parameters: Values for papermill to inject.
        output: The folder in which the chapter's ``Page`` writes.
        cwd: The kernel's working folder.
        environment: Further environment variables for the kernel.
        early: The process from ``early_kernel``, if one has been started already.
    """

    def __init__(
        self,
        notebook: NotebookNode,
        parameters: dict[str, Any],
        output: Path,
        *,
        cwd: Path,
        environment: dict[str, str] | None = None,
        early: "subprocess.Popen[bytes] | None" = None,
    ) -> None:
        self.result: Future[NotebookNode] = Future()
        self.steps = sum(cell.cell_type == "code" for cell in notebook.cells) + bool(parameters)
        self.step = 0
        self._resources = ExitStack()
        folder = TemporaryDirectory(prefix="survmark-", ignore_cleanup_errors=True)
        scratch = Path(self._resources.enter_context(folder))
        self.progress_file, self.compiling_file = scratch / "progress", scratch / "compiling"
        self.progress_file.touch()
        # With no kernel folders, "python3" is this interpreter and never a user's other kernel.
        self._kernel = _Kernel(
            kernel_name="python3",
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(scratch / "kernel.json"),
        )
        if early := early or self._resources.enter_context(early_kernel(environment or {})):
            # Private sockets, and no race for ports.
            self._kernel.transport, self._kernel.ip = "ipc", str(scratch / "k")
            adopter = _Adopter(kernel_spec=self._kernel.kernel_spec, parent=self._kernel)
            adopter.early, self._kernel.provisioner = early, adopter
        variables = {
            "SURVMARK_OUTPUT": str(output.resolve()),
            "SURVMARK_PROGRESS": str(self.progress_file),
            "SURVMARK_COMPILING": str(self.compiling_file),
            "IPYTHONDIR": str(scratch),
        }
        self._kernel.launch = {
            "cwd": str(cwd),
            "env": {**os.environ, **variables, **(environment or {})},
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
        }
        self._thread = Thread(target=self._run, args=(notebook, parameters), daemon=True)

    def __enter__(self) -> "Execution":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._kernel.provisioner:
            with suppress(OSError):
                asyncio.run(self._kernel.provisioner.terminate())
        self._resources.close()

    def _run(self, notebook: NotebookNode, parameters: dict[str, Any]) -> None:
        try:
            executed = papermill.execute_notebook(
                notebook,
                None,
                parameters,
                progress_bar=False,
                start_timeout=300,
                km=self._kernel,
                on_cell_execute=self._count_step,
                store_widget_state=False,
                record_timing=False,
            )
        except PapermillExecutionError as error:
            trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
            self.result.set_exception(ChapterError(error.ename, error.evalue, trace))
        except DeadKernelError:
            message = "Python stopped in the middle of the chapter, most often for lack of memory."
            self.result.set_exception(ChapterError("OSError", f"{message} {LESS_MEMORY}", ""))
        except Exception as error:
            self.result.set_exception(error)
        else:
            for node in (executed, *executed.cells):
                node.metadata.pop("papermill", None)
            self.result.set_result(executed)

    def _count_step(self, **cell: Any) -> None:
        self.step += 1
