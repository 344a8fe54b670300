"""The errors that users can put right. The shell prints their message and no traceback."""


class GraphrecError(Exception):
    """The base of every error that graphrec raises on purpose."""


class InputError(GraphrecError, ValueError):
    """A file, table or argument cannot be used as given. Nothing was written."""


class DatabaseError(GraphrecError):
    """The database cannot be opened or reached, or it refused a query."""


class NotBuiltError(GraphrecError):
    """The question needs data that has not been loaded, or a model that has not been built."""


class Superseded(DatabaseError):
    """Another process replaced a build while it was being read. Queries try again by themselves."""
