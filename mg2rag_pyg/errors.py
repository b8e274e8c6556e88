"""The errors that users can act on. The command line prints them as one line, with no traceback."""

from importlib import import_module
from types import ModuleType


class MG2RAGError(Exception):
    """Base of every error whose message is meant for the user."""


class InputError(MG2RAGError, ValueError):
    """A document, query, file or setting is unusable."""


class ModelError(MG2RAGError):
    """A model cannot be loaded or called, or is not the one that an index was built with."""


class StorageError(MG2RAGError):
    """An index or checkpoint is missing, damaged, locked, too new or cannot be written."""


class MissingExtra(MG2RAGError, ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtra(f'{module} is needed for this: pip install "mg2rag-pyg[{extra}]"') from error
