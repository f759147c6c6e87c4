"""Finding columns by their roles. A role, such as `user`, is the study's key for a column."""

from collections.abc import Mapping, Sequence

from seedsweep.interface import UserError, listing
from seedsweep_workloads.readers.cells import printable
from seedsweep_workloads.readers.raw_table import RawTable

USUAL_NAMES: Mapping[str, Sequence[str]] = {
    "user": ("user_id", "user", "reviewerID", "customer_id"),
    # An Amazon product's variants each have an `asin`, and its metadata only the `parent_asin`.
    "item": ("parent_asin", "item_id", "movieId", "product_id", "item", "asin"),
    "rating": ("rating", "overall", "stars", "score"),
    "time": ("timestamp", "time", "unixReviewTime", "date"),
    "text": ("title", "name", "description", "categories", "category", "genres", "tags", "text"),
}


def find_column(
    table: RawTable, stated: str | int | None, usual_names: Sequence[str], role: str
) -> int | None:
    """Returns the column that the study states, or else the first with a usual name, if any."""
    if stated is not None:
        return table.find(stated, role)
    usual = table.named(usual_names)
    # `find` refuses a name that two columns have.
    return table.find(table.names[usual[0]], role) if usual else None


def assign_role(roles: dict[int, str], table: RawTable, column: int, role: str) -> None:
    """Records the column's role in `roles`, or raises if it has one already."""
    if column in roles:
        problem = f"{table.name(column)} can't be both the {roles[column]} and the {role}."
        raise UserError(problem, role)
    roles[column] = role


def which_column_error(table: RawTable, what: str, role: str, otherwise: str = "") -> UserError:
    """Returns the error that asks for a column. `otherwise` ends its last sentence."""
    message = f"which column of {table.file} is {what}?"
    if names := [printable(name) for name in table.names if name]:
        message += f" It has {listing(names)}."
    return UserError(f"{message} Name it with '{role}:'{otherwise}.", "path")
