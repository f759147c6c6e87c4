"""Quantities in words."""


def count(number: int, noun: str) -> str:
    """Returns a number with its noun, such as "1 seed" or "2,000 seeds"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(byte_count: float) -> str:
    """Returns a number of bytes in words, such as "1.5 GB"."""
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if byte_count >= scale:
            return f"{byte_count / scale:,.1f} {unit}"
    return f"{byte_count / 1e3:,.0f} kB"


def duration(seconds: float) -> str:
    """Returns a rough length of time in words, such as "40 s" or "3 min"."""
    for unit, scale in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * scale:
            return f"{seconds / scale:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
