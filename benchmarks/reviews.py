"""Raw files with the fields, size and sparsity of Amazon Reviews 2023's All_Beauty."""

import gzip
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

REVIEWS, USERS, ITEMS = 701_528, 631_986, 112_565

_RETURNING = 0.07  # the share of users with more than one review
_DESCRIBED = 0.17  # the share of items with a description
_STARS = [0.15, 0.06, 0.08, 0.11, 0.60]
_WORDS, _TOPICS = 40_000, 50


def write(folder: Path) -> dict[str, str]:
    """Writes the reviews and their metadata, and returns the world that reads them."""
    rng = np.random.default_rng(0)
    returning = round(_RETURNING * USERS)
    again = _zipf(rng, returning, REVIEWS - USERS - returning, 0.7)
    user = np.concatenate([np.arange(USERS), np.arange(returning), again])
    item = rng.permutation(np.append(np.arange(ITEMS), _zipf(rng, ITEMS, REVIEWS - ITEMS, 0.7)))

    # A returning user keeps to one topic, so that there is something to learn besides popularity.
    is_loyal = user < returning
    loyal = np.flatnonzero(is_loyal)[np.argsort(user[is_loyal] % _TOPICS, kind="stable")]
    item[loyal] = item[loyal][np.argsort(item[loyal] % _TOPICS, kind="stable")]

    stars = rng.choice(5, REVIEWS, p=_STARS) + 1.0
    times = rng.integers(1_300_000_000_000, 1_690_000_000_000, REVIEWS)
    words = _zipf(rng, _WORDS, 1_000_000, 1.0)

    def text(length: int, topic_offset: int = 0) -> str:
        """Returns made-up words. The 100 commonest are the same in every topic."""
        start = rng.integers(len(words) - length)
        chosen = words[start : start + length].tolist()
        return " ".join(f"w{word + topic_offset if word > 100 else word}" for word in chosen)

    def review(row: int) -> dict[str, Any]:
        return {
            "rating": stars[row],
            "title": text(4),
            "text": text(30),
            "images": [],
            "asin": f"B{item[row]:09}",
            "parent_asin": f"B{item[row]:09}",
            "user_id": f"A{user[row]:027}",
            "timestamp": int(times[row]),
            "helpful_vote": 0,
            "verified_purchase": True,
        }

    def product(number: int) -> dict[str, Any]:
        topic_offset = 100 * (number % _TOPICS)
        return {
            "main_category": "All Beauty",
            "title": text(20, topic_offset),
            "description": [text(80, topic_offset)] if rng.random() < _DESCRIBED else [],
            "price": None,
            "categories": [],
            "details": {"Brand": text(1)},
            "parent_asin": f"B{number:09}",
        }

    return {
        "kind": "ratings",
        "path": _write_json_lines(
            folder / "reviews.jsonl.gz", map(review, rng.permutation(REVIEWS))
        ),
        "items": _write_json_lines(folder / "meta.jsonl.gz", map(product, range(ITEMS))),
    }


def _zipf(rng: np.random.Generator, kinds: int, size: int, exponent: float) -> np.ndarray:
    """Returns `size` numbers below `kinds`, drawn from a Zipf distribution."""
    weights = np.arange(1, kinds + 1) ** -exponent
    return rng.choice(kinds, size, p=weights / weights.sum())


def _write_json_lines(path: Path, records: Iterable[dict[str, Any]]) -> str:
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return str(path)
