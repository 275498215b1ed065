from dataclasses import dataclass


class QueryError(Exception):
    pass


@dataclass
class Table:
    name: str
    columns: list[str]
    required: set[str]
    rows: list[tuple]

    @classmethod
    def declare(cls, name, columns):
        required = {column[:-1] for column in columns if column.endswith("!")}
        return cls(name, [column.rstrip("!") for column in columns], required, [])

    def insert(self, row):
        if len(row) != len(self.columns):
            raise QueryError(f"{self.name} has {len(self.columns)} columns")
        for column, value in zip(self.columns, row):
            if value is None and column in self.required:
                raise QueryError(f"{self.name}.{column} cannot be NULL")
        self.rows.append(tuple(row))
