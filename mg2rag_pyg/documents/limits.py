"""The stated limits on input. Each is checked before the work that it bounds."""

from ..errors import InputError

MAX_FILE_BYTES = 256 * 2**20  # of a PDF, Office, image or JSON file; tables and JSONL are streamed
MAX_TEXT_BYTES = 32 * 2**20  # of a text, Markdown or HTML file, a record, or the XML in an Office file
MAX_UNZIPPED_BYTES = 512 * 2**20  # of an Office file, PDF stream or Parquet row group; a file's images
MAX_EXPANSION = 100  # bytes out per byte in, for a gzip file past MAX_TEXT_BYTES
MAX_PIXELS = 120_000_000
MAX_PAGES = 5_000
MAX_ELEMENTS = 1_000_000  # tags in HTML or an Office file; characters on a PDF page
MAX_MARKDOWN_LINES = 250_000
MAX_NESTING = 64  # of folders, JSON values, metadata and Markdown lists
MAX_QUERY_CHARS = 10_000


def check(amount: int, limit: int, unit: str) -> None:
    """Refuse an `amount` past its `limit`."""
    if amount > limit:
        raise InputError(f"{amount:,} {unit} is over the limit of {limit:,}")
