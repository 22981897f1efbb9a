"""Runs a Python program against the Pulumi SDK that is installed for it.

Plumb passes this file to `python -c`, with the run's settings as JSON on the standard input. They may come long
after the start, so nothing of the user's runs before they are read.
It must work with every Python and SDK that Plumb supports.
"""

from __future__ import annotations

import sys

# With -c the program's folder comes first, where a file such as `secrets.py` would hide a standard module.
if sys.path[0] == "":
    del sys.path[0]

import asyncio
import copy
import functools
import gc
import importlib.util
import inspect
import json
import logging
import os
import pathlib
import runpy
import selectors
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from types import FrameType, TracebackType
from typing import Any, NoReturn

ERROR_WAS_LOGGED = 32
SDK_IS_MISSING = 86
# A program can exit with 0 by itself, at any point.
RAN_TO_ITS_END = 87
# Both the feature to ask the monitor for, and the key with which it then marks a resource of which nothing is known.
UNKNOWN = "__plumbUnknown"

if importlib.util.find_spec("pulumi") is None:
    sys.exit(SDK_IS_MISSING)

# All that the import makes lives as long as the program, so looking for garbage in it is wasted time.
gc.disable()
import pulumi
import pulumi.runtime.resource
import pulumi.runtime.rpc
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


def describe(error: BaseException) -> str:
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


class AsyncioThatWaitsInBulk:
    """Stands in for `asyncio` where the SDK awaits a program's outputs at its end.

    The SDK waits on all that are left each time that one is done, which takes quadratic time.
    """

    def __getattr__(self, name: str) -> object:
        return getattr(asyncio, name)

    async def wait(self, tasks: Any, **options: Any) -> object:
        first = await asyncio.wait(tasks, **options)
        if options != {"return_when": asyncio.FIRST_COMPLETED}:
            return first
        # It must end, since only then does the SDK look at the outputs that were made meanwhile.
        return await asyncio.wait(
            tasks, timeout=0.1 + len(tasks) / 10_000, return_when=asyncio.FIRST_EXCEPTION
        )


def fits(module: object, name: str, parameters: str, uses: str) -> bool:
    """Whether a function of the SDK starts with the parameters, and uses the names, that a patch relies on."""
    code = getattr(getattr(module, name, None), "__code__", None)
    if code is None:
        return False
    wanted, own = parameters.split(), list(code.co_varnames[: code.co_argcount])
    return own[: len(wanted) or None] == wanted and set(uses.split()) <= set(code.co_names)


def save_time(debug: bool) -> None:
    if fits(pulumi.runtime.resource, "_get_stack_trace", "", "extract_stack StackTrace"):
        vars(pulumi.runtime.resource)["_get_stack_trace"] = frames_from_the_caller
    if fits(
        pulumi.runtime.stack, "wait_for_rpcs", "await_all_outstanding_tasks", "outputs wait FIRST_COMPLETED"
    ):
        vars(pulumi.runtime.stack)["asyncio"] = AsyncioThatWaitsInBulk()
    # The SDK sends four debug messages for each resource, and waits for the answer to each.
    if not debug:
        vars(pulumi.log)["debug"] = lambda *_, **__: None


def hear_unknowns(monitor: Any) -> None:
    """The protocol cannot say that a read was skipped, and in an update the SDK takes a missing value for None."""
    rpc = pulumi.runtime.rpc
    if not fits(rpc, "resolve_outputs", "res serialized_props outputs deps resolvers", "resolve_properties"):
        return
    original = rpc.resolve_outputs

    def resolve_outputs(
        res: Any, sent: Any, outputs: Any, deps: Any, resolvers: Any, *rest: Any, **named: Any
    ) -> None:
        if UNKNOWN not in outputs:
            return original(res, sent, outputs, deps, resolvers, *rest, **named)  # type: ignore[no-any-return]
        for resolve in resolvers.values():
            resolve(None, False, False, None, None)

    vars(rpc)["resolve_outputs"] = resolve_outputs
    monitor.SupportsFeature(pulumi.runtime.proto.SupportsFeatureRequest(id=UNKNOWN))


def narrow_stack_references() -> None:
    """In a preview of many stacks, one output of a reference may be unknown.

    The SDK would make all its outputs unknown, and give nothing to code that awaits any of them.
    """

    def narrowed(reference: Any, name: Any) -> Any:
        def only(key: str) -> Any:
            def pick(every: Any) -> Any:
                return {own: every[own] for own in every if own == key} if isinstance(every, dict) else every

            return reference.outputs.apply(pick, True)

        view = copy.copy(reference)
        view.outputs = pulumi.Output.from_input(name).apply(only)
        return view

    def of_one(get: Any) -> Any:
        return lambda reference, name: get(narrowed(reference, name), name)

    async def details(reference: Any, name: str) -> Any:
        view = narrowed(reference, name)
        if await view.outputs.is_known() or not await view.secret_output_names.is_known():
            return await awaited(view, name)
        # It is logged too, since the program may catch it. Plumb knows these words.
        message = f"the output `{name}` is not known until its stack is deployed"
        pulumi.log.error(message)
        raise pulumi.RunError(message)

    kind: Any = pulumi.StackReference
    awaited, kind.get_output_details = kind.get_output_details, details
    kind.get_output, kind.require_output = of_one(kind.get_output), of_one(kind.require_output)


def outputs_in(value: object) -> list[object]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        return [found for item in value for found in outputs_in(item)]
    return [value] if isinstance(value, pulumi.Output) else []


def show_hidden_inputs() -> None:
    """Two of Kubernetes' components register no inputs, though the engine needs a chart's secrets and a group's patterns."""
    kind: Any = pulumi.ComponentResource
    if not fits(kind, "__init__", "self t name props", "Resource"):
        return
    original = kind.__init__

    def __init__(self: Any, t: str, name: str, props: Any = None, *rest: Any, **named: Any) -> None:
        if t == "kubernetes:helm.sh/v3:Chart" and not props:
            config = sys._getframe(1).f_locals.get("config")
            if config is not None and hasattr(config, "values"):
                props = {"__given": {"values": outputs_in(config.values)}}
        elif t == "kubernetes:yaml:ConfigGroup" and not props:
            files = sys._getframe(1).f_locals.get("files")
            # To read an iterator would leave the SDK none of its files.
            if isinstance(files, (list, tuple, set)):
                props = {"__given": {"files": list(files)}}
        original(self, t, name, props, *rest, **named)

    kind.__init__ = __init__


def fail(message: str) -> NoReturn:
    pulumi.log.error(message)
    os._exit(ERROR_WAS_LOGGED)


class Workers(ThreadPoolExecutor):
    """Each request in flight holds one of these threads."""

    def __init__(self, count: int) -> None:
        super().__init__(count, "plumb-worker")
        self.jobs: set[Future[Any]] = set()

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        job = super().submit(work, *arguments, **named)
        self.jobs.add(job)
        job.add_done_callback(self.jobs.discard)
        return job


class StallDetector(selectors.DefaultSelector):
    """Ends a program that waits when no timer, socket, request or thread is left that could wake it."""

    def __init__(self, workers: Workers) -> None:
        super().__init__()
        self.workers = workers

    def is_idle(self) -> bool:
        # The one socket and the one thread are the loop's own.
        if self.workers.jobs or len(self.get_map()) != 1:
            return False
        return sum(not thread.name.startswith("plumb-worker") for thread in threading.enumerate()) == 1

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is not None:
            return super().select(timeout)
        was_idle = self.is_idle()
        ready = super().select(2)
        if not ready and was_idle and self.is_idle():
            fail("the program cannot reach its end: it waits for a future that nothing will complete")
        return ready


class OwnTasks:
    """The tasks that the program has started itself. The SDK does not wait for them, nor see them fail."""

    def __init__(self) -> None:
        self.started: list[tuple[asyncio.Task[Any], str]] = []

    def start(self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(coroutine, loop=loop, **options)
        # gRPC's compiled coroutines, which serve the program's callbacks, name no installed file.
        code = coroutine.cr_code if inspect.iscoroutine(coroutine) else None
        if code and not code.co_filename.startswith(SCAFFOLDING) and "-packages/" not in code.co_filename:
            self.started.append((task, f"`{code.co_name}` ({code.co_filename}:{code.co_firstlineno})"))
        return task

    def check(self) -> None:
        for task, name in self.started:
            if not task.done():
                fail(
                    f"the program ended before its task {name} did: await it, or pass it to Output.from_input"
                )
            # asyncio clears this flag when somebody takes the exception.
            if getattr(task, "_log_traceback", False) and (error := task.exception()):
                fail(describe(error))

    def check_before_deletes(self, monitor: Any) -> None:
        """A program that has hooks lets deletes start with this call."""
        signal = getattr(monitor, "SignalAndWaitForShutdown", None)
        if signal:

            def check_and_signal(request: object) -> object:
                self.check()
                return signal(request)

            monitor.SignalAndWaitForShutdown = check_and_signal


def configure(brief: dict[str, Any]) -> None:
    runtime = pulumi.runtime
    config = brief["config"] or {
        "values": runtime.get_config_env(),
        "secretKeys": runtime.get_config_secret_keys_env(),
    }
    # What is set one by one, before the rest, is seen by other threads too.
    for key, text in config["values"].items():
        runtime.set_config(key, text)
    runtime.set_all_config(config["values"], config["secretKeys"])
    understood = inspect.signature(runtime.Settings).parameters
    runtime.configure(
        runtime.Settings(**{name: value for name, value in brief["run"].items() if name in understood})
    )


def main() -> int:
    brief = json.load(sys.stdin.buffer)
    sys.argv = [brief["entry"]]
    configure(brief)

    workers, tasks = Workers(4 * brief["run"]["parallel"]), OwnTasks()
    loop = asyncio.SelectorEventLoop(StallDetector(workers) if brief["patches"] else None)
    loop.set_default_executor(workers)
    asyncio.set_event_loop(loop)
    # After a failure asyncio would complain of each output that was never awaited.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    if brief["patches"]:
        monitor = pulumi.runtime.settings.get_monitor()
        save_time(brief["debug"])
        hear_unknowns(monitor)
        show_hidden_inputs()
        loop.set_task_factory(tasks.start)
        tasks.check_before_deletes(monitor)
        if os.environ.get("PLUMB_PLANNED_OUTPUTS"):
            narrow_stack_references()

    def program() -> None:
        runpy.run_path(brief["entry"], run_name="__main__")

    try:
        loop.run_until_complete(pulumi.runtime.run_in_stack(program))
    except KeyboardInterrupt:
        # Plumb is ending the run, and says why itself.
        os._exit(ERROR_WAS_LOGGED)
    except Exception as error:  # noqa: BLE001
        pulumi.log.error(describe(error))
        return ERROR_WAS_LOGGED
    tasks.check()
    return RAN_TO_ITS_END


sys.exit(main())
