"""The database, which is derived from evidence. DuckDB is imported only once it is needed."""

from matrix.database.files import connect as connect
from matrix.database.files import damaged as damaged
from matrix.database.files import refresh as refresh
from matrix.database.spooling import spool as spool
