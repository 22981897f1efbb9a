"""Runs a Python program against the Pulumi SDK that is installed for it.

Plumb passes this file to `python -c`, with the run's settings as JSON in the first argument.
It must work with every Python and SDK that Plumb supports.
"""

from __future__ import annotations

import sys

# With -c the program's folder comes first, where a file such as `secrets.py` would hide a standard module.
if sys.path[0] == "":
    del sys.path[0]

import asyncio
import functools
import gc
import importlib.util
import inspect
import json
import logging
import os
import pathlib
import runpy
import traceback
from concurrent.futures import ThreadPoolExecutor
from types import FrameType, TracebackType
from typing import Any

ERROR_WAS_LOGGED = 32
SDK_IS_MISSING = 86

if importlib.util.find_spec("pulumi") is None:
    sys.exit(SDK_IS_MISSING)

# All that the import makes lives as long as the program, so looking for garbage in it is wasted time.
gc.disable()
import pulumi
import pulumi.runtime.resource
import pulumi.runtime.stack

gc.freeze()
# A program's outputs live long too. With Python's usual 700, a third of a large one's time goes to collections.
gc.set_threshold(50_000)
gc.enable()

# How the paths of the files start through which a program is run. `pulumi_aws` is not one of them.
SCAFFOLDING = ("<", runpy.__file__, *(folder + os.sep for folder in [*pulumi.__path__, *asyncio.__path__]))


def from_first_own_frame(trace: TracebackType | None) -> TracebackType | None:
    """Leaves out the frames through which the program was started."""
    own = trace
    while own is not None and own.tb_frame.f_code.co_filename.startswith(SCAFFOLDING):
        own = own.tb_next
    return own


def describe(error: Exception) -> str:
    if isinstance(error, pulumi.RunError):
        return str(error)
    trace = from_first_own_frame(error.__traceback__)
    lines = traceback.format_exception(type(error), error, trace)
    return "the program failed with an unhandled exception:\n" + "".join(lines)


@functools.lru_cache(maxsize=1024)
def file_uri(file: str) -> str:
    return pathlib.Path(file).as_uri() if os.path.isabs(file) else ""


def frames_from_the_caller() -> object:
    """Stands in for the SDK's own stack trace, which starts a fixed number of constructors up.

    That finds nothing for a resource with fewer, and it reads the source of each frame.
    """
    frame: FrameType | None = sys._getframe(1)
    resource = frame.f_locals.get("res") if frame else None
    while frame and (
        frame.f_code.co_filename.startswith(SCAFFOLDING)
        or (frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is resource)
    ):
        frame = frame.f_back
    trace = pulumi.runtime.proto.source_pb2.StackTrace()
    while frame and not frame.f_code.co_filename.startswith(SCAFFOLDING):
        position = trace.frames.add().pc
        position.uri, position.line = file_uri(frame.f_code.co_filename), frame.f_lineno
        frame = frame.f_back
    return trace


def improve_stack_traces() -> None:
    name = "_get_stack_trace"
    original = getattr(pulumi.runtime.resource, name, None)
    if original and not inspect.signature(original).parameters:
        setattr(pulumi.runtime.resource, name, frames_from_the_caller)


class AsyncioThatWaitsInBulk:
    """Stands in for `asyncio` where the SDK awaits a program's outputs at its end.

    The SDK waits on all that are left each time that one is done, which takes quadratic time.
    """

    def __getattr__(self, name: str) -> object:
        return getattr(asyncio, name)

    async def wait(self, tasks: Any, **options: Any) -> object:
        if options == {"return_when": asyncio.FIRST_COMPLETED}:
            # The limit lets it look at the outputs that are made meanwhile.
            options = {"return_when": asyncio.FIRST_EXCEPTION, "timeout": 1 + len(tasks) / 10_000}
        return await asyncio.wait(tasks, **options)


def save_time(debug: bool) -> None:
    vars(pulumi.runtime.stack)["asyncio"] = AsyncioThatWaitsInBulk()
    # The SDK sends four debug messages for each resource, and waits for the answer to each.
    if not debug:
        vars(pulumi.log)["debug"] = lambda *_, **__: None


def main() -> int:
    settings = json.loads(sys.argv[1])
    entry = settings.pop("entry")
    sys.argv = [entry]
    understood = inspect.signature(pulumi.runtime.Settings).parameters
    pulumi.runtime.set_all_config(
        pulumi.runtime.get_config_env(), pulumi.runtime.get_config_secret_keys_env()
    )
    pulumi.runtime.configure(
        pulumi.runtime.Settings(**{name: value for name, value in settings.items() if name in understood})
    )

    improve_stack_traces()
    save_time(settings["debug"])

    # Each request in flight holds a thread.
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(4 * settings["parallel"]))
    asyncio.set_event_loop(loop)
    # After a failure asyncio would complain of each output that was never awaited.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)

    def program() -> None:
        runpy.run_path(entry, run_name="__main__")

    try:
        loop.run_until_complete(pulumi.runtime.run_in_stack(program))
    except KeyboardInterrupt:
        # Plumb is ending the run, and says why itself.
        os._exit(ERROR_WAS_LOGGED)
    except Exception as error:  # noqa: BLE001
        pulumi.log.error(describe(error))
        return ERROR_WAS_LOGGED
    return 0


sys.exit(main())
