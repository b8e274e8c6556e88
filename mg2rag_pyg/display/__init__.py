"""Results and answers as terminal text, as JSON, and as an HTML page (`display.page`)."""

from .records import to_json
from .terminal import format_answer, format_results

__all__ = ["format_answer", "format_results", "to_json"]
