"""A change to what a module holds is seen, and reading it is no change."""

from types import ModuleType

import pytest

from seedsweep_workloads.adapters.state import state_of

SETUP = """
import collections, dataclasses, enum, logging, re, threading, typing
import numba, numpy as np, pandas as pd, torch
from scipy import sparse, stats
from sklearn.linear_model import SGDRegressor

@dataclasses.dataclass
class Config:
    seen: list = dataclasses.field(default_factory=list)
    @property
    def size(self): return len(self.seen)

class Colour(enum.Enum):
    RED = 1

LOG, LOCK = logging.getLogger("mine"), threading.Lock()
WORD, HINT = re.compile("a"), typing.Optional[int]
"""


@pytest.mark.parametrize(
    ("value", "reading", "change"),
    [
        ("np.asfortranarray(np.ones((300, 300)))", "x.sum()", "x[7, 8] = 2"),
        ("np.ones((9, 9))[::2]", "x.sum()", "x[1, 8] = 2"),
        (
            "pd.DataFrame({'a': [1.0, 2], 'b': ['p', 'q']})",
            "x.iloc[0], x['a'].mean()",
            "x.loc[0, 'a'] = 5",
        ),
        ("sparse.eye_array(3).tocsr()", "x @ np.ones(3)", "x.data[0] = 2"),
        ("torch.nn.Linear(2, 2)", "x(torch.ones(2))", "x.bias.data += 1"),
        ("SGDRegressor().partial_fit([[1]], [1])", "x.predict([[2]])", "x.partial_fit([[3]], [0])"),
        ("collections.defaultdict(int)", "x.get(1)", "x[1] += 1"),
        ("collections.deque()", "len(x)", "x.append(1)"),
        ("Config()", "x.size, Colour(1)", "x.seen.append(1)"),
        ("[stats.norm(0, 1), np.random.RandomState(0)]", "x[0].rvs(), x[1].normal()", "x.pop()"),
        ("[numba.njit(lambda: 1)]", "x[0]()", "x.pop()"),
    ],
)
def test_only_a_change_counts(value, reading, change):
    module = ModuleType(__name__)
    exec(f"{SETUP}\nx = {value}", vars(module))
    before = state_of(module, [__name__])
    exec(reading, vars(module))
    assert before.digest
    assert state_of(module, [__name__]) == before
    exec(change, vars(module))
    assert state_of(module, [__name__]).digest != before.digest
