from pathlib import Path

import pytest

from harness import simulate

CODE = """import numpy as np
def plain(x): return 0
class Mine:
    compiled = True
    def __init__(self):
        self.t, self.w, self.seen, self._k = 0, np.zeros(3), [], 1
    def best(self): return 0
    def choose(self, context): return 0
    def learn(self, context, arm, reward):
        x = 1
        {}
"""


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("self.t += 1", r"can't assign to an attribute\. Keep it in an array"),
        ("self.w = self.w * 2", r"in place, as in self\.w\[:\] ="),
        ("self.seen.append(x)", "self.seen, which is a list"),
        ("x = self._k", "name starts with _"),
        ("x = self.best()", "can call no other method"),
        ("x = self.tt", "which __init__ doesn't set"),
        ("x = plain(x)", "It uses plain, which is no .* marked @numba.njit"),
        ("x = np.polyfit(self.w, self.w, 1)", "Numba says: .*polyfit"),
    ],
)
def test_a_method_that_cannot_be_compiled_is_told_the_rule_and_its_line(line, rule):
    Path("mine.py").write_text(CODE.format(line))
    with pytest.raises(TypeError, match=rf"Mine\.learn can't be compiled\..*{rule}") as error:
        simulate(world="linear", rounds=2, seeds=1, policies=f"{Path.cwd()}/mine.py:Mine")
    assert str(error.value).endswith(f"mine.py, line 11: {line}")
