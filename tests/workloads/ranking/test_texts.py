import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from seedsweep_workloads.ranking.texts import terms_of, tf_idf


def test_latin_text_has_scikit_learns_terms():
    text = "Les Misérables (1995): a Children's STRAßE, Ørsted & ﬁn_de_siècle"
    assert terms_of(text) == TfidfVectorizer(strip_accents="unicode").build_analyzer()(text)


def test_words_keep_their_vowel_signs_and_unspaced_text_gives_pairs():
    assert terms_of("हिंदी सिनेमा") == ["हिंदी", "सिनेमा"]
    assert terms_of("科幻片DVD") == ["科幻", "幻片", "科", "幻", "片", "dvd"]


@pytest.mark.parametrize(
    "titles",
    [
        ("经典科幻小说", "最新科幻小说", "家常菜谱"),
        ("पुरानी कहानी", "नई कहानी", "मीठा खाना"),
        ("はじめてのプログラミング", "プログラミング入門", "おいしいカレー"),
        ("หนังสือการ์ตูน", "การ์ตูนใหม่", "ผลไม้"),
        ("소설을 읽다", "소설이 좋다", "김치 요리"),
        ("كِتَاب جديد", "كتاب قديم", "طعام لذيذ"),
    ],
)
def test_like_titles_are_alike_in_any_script(titles):
    first, like, unlike = tf_idf(pa.array(titles), 5000).toarray()
    assert first @ like > 0.1 > first @ unlike
