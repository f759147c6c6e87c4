import pytest

from seedsweep.core.privacy import fit_to_share, secrets_in


@pytest.mark.parametrize(
    ("key", "value", "shown"),
    [
        ("openai_key", "sk-abcdef", "(hidden)"),
        ("pin_token", 99887766, "(hidden)"),
        ("auth", {"user": "someone"}, {"user": "(hidden)"}),
        (
            "url",
            "pg://me:abcdef@db/x?password=ghijkl&a=1",
            "pg://(hidden)@db/x?password=(hidden)&a=1",
        ),
        ("dsn", "host=db password=abcdef", "host=db password=(hidden)"),
        ("store", "sqlite:////home/a b/x.db", "sqlite://x.db"),
        ("path", "/data/a b/trips.csv", "trips.csv"),
        ("error", "no file /home/a b/m/x.txt", "no file x.txt"),
        ("max_tokens", 1000000, 1000000),
        ("item_key", "parent_asin", "parent_asin"),
        ("time_format", "%d/%m/%Y", "%d/%m/%Y"),
        ("id", "ALE/Pong-v5", "ALE/Pong-v5"),
    ],
)
def test_keys_and_folders_are_hidden_and_nothing_else(key, value, shown):
    secrets = list(secrets_in({key: value}))
    assert fit_to_share({key: value}, secrets, ["/home/a b"]) == {key: shown}
