from .catalog import QueryError
from .database import Database, Result

__all__ = ["Database", "QueryError", "Result"]
