"""Runs Plumb under the name that Pulumi's Automation API looks for."""

import os
import sys

os.execv(os.path.join(os.path.dirname(os.path.realpath(__file__)), "plumb"), ["pulumi", *sys.argv[1:]])
