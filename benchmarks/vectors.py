"""Which registers the compiled loops' multiply-adds use, on this x86 CPU and with AVX-512.

Usage: python benchmarks/vectors.py
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter

_WITH_AVX512 = {"NUMBA_CPU_NAME": "znver4", "NUMBA_CPU_FEATURES": ""}
_COMPILE = """
import numba, numpy as np
from seedsweep_workloads.numerics import compiling
from seedsweep_workloads.online.loop import play_block
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Trajectory
from seedsweep_workloads.online.worlds.one_step import DrawnBlock, Draws
from seedsweep_workloads.online.policies import {module}

problem, x, dispatcher = Problem(5, 32, 1), np.ones((1, 32)), compiling._dispatcher
def show(*arguments):
    print(*dispatcher(*arguments).inspect_asm().values())
    raise SystemExit  # this CPU may not be able to run it
compiling._dispatcher = show
world = DrawnBlock(Draws(x, x, x), None).dynamics(np.asarray, False)
agent = {module}.{name}().start(problem, 0)
play_block(world, agent, problem, None, np.random.default_rng(), Trajectory.blank(0, 1))
"""

if __name__ == "__main__":
    for name in ("LinUCB", "LinPRUCB"):
        for target, variables in ("this CPU", {}), ("AVX-512", _WITH_AVX512):
            with tempfile.TemporaryDirectory() as cache:
                command = [sys.executable, "-c", _COMPILE.format(module=name.lower(), name=name)]
                env = os.environ | variables | {"NUMBA_CACHE_DIR": cache}
                code = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
            found = Counter(re.findall(r"vfn?m(?:add|sub)\d+pd.*%([xyz]mm)\d+$", code.stdout, re.M))
            print(f"{name} for {target}: {dict(found.most_common())}")
