"""Normal and gamma draws from one uniform number each, by a table of the quantile function.

Unlike a rejection method, that keeps every draw at a fixed place among the counters, and has no
branch. Each halving of a tail's probability is cut into 16 pieces, and each piece is a cubic. So
the leading bits of that probability are the number of its piece.
"""

from collections.abc import Sequence

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable, compiled
from seedsweep_workloads.numerics.simd import fetch

PIECES = 512  # of a tail: 32 halvings, down to the least of the counters' numbers
PIECE_SHIFT = 48  # leaves a float64's exponent, and four bits more


def tables(shapes: Sequence[float]) -> Floats:
    """Returns the cubics of the standard normal, then of the standard gamma of each shape.

    They are [distributions, tails, pieces, 4].
    """
    from scipy import special  # slow to import, and a worker needs only its results

    starts = np.ldexp(1 + np.arange(16) / 16, np.arange(-33, -1)[:, None]).ravel()
    starts = starts[np.argsort((starts.view(np.int64) >> PIECE_SHIFT) % PIECES)]
    chebyshev = (1 - np.cos(np.pi * np.arange(0.5, 4) / 4)) / 2
    p = starts[:, None] + np.spacing(starts)[:, None] * 2**PIECE_SHIFT * chebyshev
    distributions = [[special.ndtri(p), -special.ndtri(p)]]
    distributions += [
        [special.gammaincinv(shape, p), special.gammainccinv(shape, p)] for shape in shapes
    ]
    return np.linalg.solve(p[..., None] ** np.arange(4), np.array(distributions)[..., None])[
        ..., 0
    ].copy()


@compilable
def quantile(tables: Floats, distribution: int, uniform: float) -> float:
    """Returns a distribution's quantile at a uniform number."""
    p, is_upper = min(uniform, 1 - uniform), uniform > 0.5
    piece = int(np.float64(p).view(np.int64) >> PIECE_SHIFT) & (PIECES - 1)
    at = 4 * ((2 * distribution + is_upper) * PIECES + piece)
    a, b = fetch(tables, at), fetch(tables, at + 1)
    c, d = fetch(tables, at + 2), fetch(tables, at + 3)
    return float(a + p * (b + p * (c + p * d)))


@compiled
def make_normal(tables: Floats, uniforms: Floats) -> None:
    """Replaces [rows, columns] uniform numbers by standard normal ones."""
    for row in range(len(uniforms)):
        for column in range(uniforms.shape[1]):
            uniforms[row, column] = quantile(tables, 0, uniforms[row, column])
