"""Runs a Python plugin or policy pack: a module by its name, or a folder.

Plumb passes this file to `python -c`. The standard input holds, as JSON, what others could read on a command line,
and config that is too large for a variable.
"""

import sys

# The working folder is the program's, where a file could hide a standard module.
working_folder = [sys.path.pop(0)] if sys.path[0] == "" else []

import json
import os
import runpy

brief = json.load(sys.stdin.buffer)
if brief["config"]:
    import pulumi

    for key, text in brief["config"]["values"].items():
        pulumi.runtime.set_config(key, text)

sys.argv = [brief["entry"], *brief["arguments"]]
if os.path.isabs(brief["entry"]):
    runpy.run_path(brief["entry"], run_name="__main__")
else:
    sys.path[:0] = [os.getcwd() for _ in working_folder]
    runpy.run_module(brief["entry"], run_name="__main__", alter_sys=True)
