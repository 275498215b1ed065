"""Starts one of the kit's runners: launch.py RUNNER [ARGUMENT...]."""

import importlib
import os
import sys

# An isolated interpreter ignores PYTHONPATH. Outside the workspace it may hold pytest.
for path in map(os.path.realpath, os.environ.get("PYTHONPATH", "").split(":")):
    if os.path.commonpath([path, os.getcwd()]) != os.getcwd():
        sys.path.append(path)

# On the path only for a moment, so that no name of the kit hides a module of the workspace.
sys.path.insert(0, os.path.dirname(__file__))
runner = importlib.import_module(f"oracle_kit.{sys.argv[1]}")
del sys.path[0]
sys.exit(runner.main(sys.argv[2:]))
