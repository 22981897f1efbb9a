"""Runs a Python program against the Pulumi SDK that is installed for it.

Plumb passes this file to `python -c`, with the run's settings as JSON in the first argument.
It must work with every Python and SDK that Plumb supports.
"""

import sys

# With -c the program's folder comes first, where a file such as `secrets.py` would hide a standard module.
if sys.path[0] == "":
    del sys.path[0]

import asyncio
import gc
import importlib.util
import inspect
import json
import logging
import os
import runpy
import traceback
from concurrent.futures import ThreadPoolExecutor
from types import TracebackType
from typing import Optional

ERROR_WAS_LOGGED = 32
SDK_IS_MISSING = 86

if importlib.util.find_spec("pulumi") is None:
    sys.exit(SDK_IS_MISSING)

# All that the import makes lives as long as the program, so looking for garbage in it is wasted time.
gc.disable()
import pulumi  # noqa: E402
import pulumi.runtime  # noqa: E402

gc.freeze()
gc.enable()


def from_first_own_frame(trace: Optional[TracebackType]) -> Optional[TracebackType]:
    """Leaves out the frames through which the program was started."""
    scaffolding = ("<", runpy.__file__, *pulumi.__path__, *asyncio.__path__)
    own = trace
    while own is not None and own.tb_frame.f_code.co_filename.startswith(scaffolding):
        own = own.tb_next
    return own


def describe(error: Exception) -> str:
    if isinstance(error, pulumi.RunError):
        return str(error)
    trace = from_first_own_frame(error.__traceback__)
    lines = traceback.format_exception(type(error), error, trace)
    return "the program failed with an unhandled exception:\n" + "".join(lines)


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
    except Exception as error:
        pulumi.log.error(describe(error))
        return ERROR_WAS_LOGGED
    return 0


sys.exit(main())
