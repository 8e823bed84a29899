import pytest


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Writes text or bytes, exactly, to one file. Module-wide, so that hypothesis may use it."""
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="session")
def contents():
    """Everything that a query can see of a table's real rows, as comparable values."""

    def of(table):
        def cells(name):
            column = table.column(name)
            texts = [None, "", *column.texts]
            pairs = zip(column.numbers[: len(table)].tolist(), column.codes, strict=False)
            return [(repr(number), texts[code]) for number, code in pairs]

        return {name: cells(name) for name in table.columns}

    return of
