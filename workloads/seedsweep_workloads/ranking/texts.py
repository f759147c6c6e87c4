"""Item texts as TF-IDF vectors, in any script."""

import re
import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from seedsweep_workloads.numerics.sparse import Sparse

_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Scripts whose words aren't parted by spaces: Chinese, Thai, Lao, Tibetan, Burmese, Khmer and
# Japanese. Korean is here too, since its particles are joined to their words.
_UNSPACED = f"{_HAN}\u0e00-\u0fff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\uac00-\ud7a3"
# Accents, and the vowel points of Hebrew and Arabic. Other scripts' marks are letters' own parts.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u0670]")
_ASCII_WORD = re.compile(r"\w\w+")


def tf_idf(texts: pa.Array, max_terms: int) -> Sparse | None:
    """Returns [items, terms] unit vectors over the commonest terms, or None if there are none."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # workers don't need it

    vectoriser = TfidfVectorizer(max_features=max_terms, analyzer=terms_of, dtype=np.float32)
    documents = texts.fill_null("").to_pylist()
    if not any(map(terms_of, documents)):
        return None
    return csr_array(vectoriser.fit_transform(documents).sorted_indices())


def terms_of(text: str) -> list[str]:
    """Returns the words of two or more characters; in unspaced scripts, pairs of characters."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    plain = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).lower())
    terms: list[str] = []
    for run, word in _token_pattern().findall(unicodedata.normalize("NFC", plain)):
        if word:
            terms.append(word)
        terms += (run[start : start + 2] for start in range(len(run) - 1))
        terms += re.findall(f"[{_HAN}]", run)  # a Chinese character is often a word by itself
    return terms


@cache
def _token_pattern() -> re.Pattern[str]:
    r"""Returns a pattern that matches a run of unspaced script, or else a word.

    Python's `\w` lacks the vowel signs of Hindi and its relatives, and alone would split words.
    """
    marks = (chr(code) for code in range(0x0370, 0x2000))
    signs = "".join(mark for mark in marks if unicodedata.category(mark).startswith("M"))
    return re.compile(rf"([{_UNSPACED}]+)|((?:[^\W{_UNSPACED}]|[{signs}]){{2,}})")
