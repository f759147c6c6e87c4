"""Finding the columns of a file of ratings or items by their roles."""

from collections.abc import Mapping, Sequence

from seedsweep.interface import UserError, listing
from seedsweep_workloads.readers.sheet import Sheet, visible

USUAL_NAMES: Mapping[str, Sequence[str]] = {
    "user": ("user_id", "user", "reviewerID", "customer_id"),
    # An Amazon product's variants each have an `asin`, and its metadata only the `parent_asin`.
    "item": ("parent_asin", "item_id", "movieId", "product_id", "item", "asin"),
    "rating": ("rating", "overall", "stars", "score"),
    "time": ("timestamp", "time", "unixReviewTime", "date"),
    "text": ("title", "name", "description", "categories", "category", "genres", "tags", "text"),
}


def find_column(
    sheet: Sheet, stated: str | int | None, usual: Sequence[str], key: str
) -> int | None:
    """The column that the study states under `key`, or else the first with a usual name."""
    if stated is None:
        stated = next((sheet.names[column] for column in sheet.named(usual)), None)
    return None if stated is None else sheet.find(stated, key)


def lacking(sheet: Sheet, what: str, key: str, otherwise: str = "") -> UserError:
    has = f"It has {listing(map(visible, filter(None, sheet.names)))}. " if any(sheet.names) else ""
    question = f"which column of {sheet.file} is {what}?"
    return UserError(f"{question} {has}Name it with '{key}:'{otherwise}.", "path")
