"""Item texts as vectors."""

import re
import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from seedsweep_workloads.numerics.sparse import Sparse

_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# With Thai, Lao, Tibetan, Burmese, Khmer and kana, and Korean, whose particles join their words.
_UNSPACED = f"{_HAN}\u0e00-\u0fff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\uac00-\ud7a3"
# Accents, and the vowel points of Hebrew and Arabic. Other scripts' marks are letters' own parts.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u0670]")
_ASCII_WORD = re.compile(r"\w\w+")


def tf_idf(texts: pa.Array, terms: int) -> Sparse | None:
    """[items, terms] over the commonest terms, each row of length 1. None if there is no term."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # workers don't need it

    vectoriser = TfidfVectorizer(max_features=terms, analyzer=terms_of, dtype=np.float32)
    documents = texts.fill_null("").to_pylist()
    if not any(map(terms_of, documents)):
        return None
    return csr_array(vectoriser.fit_transform(documents).sorted_indices())


def terms_of(text: str) -> list[str]:
    """Words of two or more characters. Where no spaces part them, each pair of characters."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    plain = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).lower())
    terms: list[str] = []
    for run, word in _tokens().findall(unicodedata.normalize("NFC", plain)):
        if word:
            terms.append(word)
        terms += (run[start : start + 2] for start in range(len(run) - 1))
        terms += re.findall(f"[{_HAN}]", run)  # one of these is often a word
    return terms


@cache
def _tokens() -> re.Pattern[str]:
    r"""Python's `\w` lacks the vowel signs of Hindi and its relatives, and so splits words."""
    marks = (chr(code) for code in range(0x0370, 0x2000))
    signs = "".join(mark for mark in marks if unicodedata.category(mark).startswith("M"))
    return re.compile(rf"([{_UNSPACED}]+)|((?:[^\W{_UNSPACED}]|[{signs}]){{2,}})")
