"""How much is read. Each limit is checked before the memory is spent."""

from bridge.errors import InputError

MOST_ROWS = 100_000_000
MOST_COUNTED = 30_000_000  # samples that a table of counts may stand for
MOST_BYTES = 16 << 30  # that a file holds, uncompressed
LONGEST_RECORD = 256 << 20  # bytes in a line of JSON, or in one sample of an Inspect log
MOST_FIELDS = 1_000  # different keys in the rows of a JSON table
MOST_FILES = 10_000  # in a folder that is searched for logs


def refuse_above(amount: float, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(f"{amount:,.0f} {what} are above the limit of {limit:,}")
