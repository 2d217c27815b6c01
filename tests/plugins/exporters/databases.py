"""Each runs one expression over a frame in a real database, and returns its values in order."""

import getpass
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest


def in_sqlite(expression, frame):
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database, index=False)
        return [row[0] for row in database.execute(f"SELECT {expression} FROM t")]


def in_duckdb(expression, frame):
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute("SET TimeZone = 'Asia/Kolkata'")
        database.register("t", frame)
        return [row[0] for row in database.execute(f"SELECT {expression} FROM t").fetchall()]


_TYPES = {
    "bool": "boolean",
    "int": "bigint",
    "uint": "bigint",
    "float": "real",
    "double": "double precision",
    "date": "date",
    "timestamp": "timestamp",
    "time": "time",
    "duration": "interval",
}


def _typed(column):
    """The PostgreSQL type and the values of one column."""
    if str(getattr(column, "dtype", "")) == "datetime64[ns]":
        column = column.dt.floor("us")
    if not isinstance(column, pa.ChunkedArray):
        try:
            column = pa.array(column, from_pandas=True)
        except pa.ArrowException:
            column = pa.array(column.map(str, na_action="ignore"), from_pandas=True)
    kind = getattr(column.type, "value_type", column.type)
    if pa.types.is_timestamp(kind):
        name = "timestamptz" if kind.tz else "timestamp"
        return name, column.cast(pa.timestamp("us", kind.tz), safe=False).to_pylist()
    return _TYPES.get(str(kind).partition("[")[0].rstrip("0123456789"), "text"), column.to_pylist()


@pytest.fixture(scope="module")
def postgresql():
    """A server of its own, on a socket in a temporary folder."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if not any(found):
        pytest.skip("PostgreSQL is not installed")
    psycopg = pytest.importorskip("psycopg")
    programs = Path(next(filter(None, found))).resolve().parent
    owner = "postgres" if getpass.getuser() == "root" else None  # the server refuses root

    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=owner, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        def answers(expression, frame):
            names = getattr(frame, "column_names", None) or list(frame)
            kinds, columns = zip(*(_typed(frame[name]) for name in names), strict=True)
            quoted = [psycopg.sql.Identifier(name).as_string(database) for name in names]
            fields = ", ".join(map(" ".join, zip(quoted, kinds, strict=True)))
            with database.transaction(force_rollback=True), database.cursor() as cursor:
                cursor.execute(f"CREATE TABLE t ({fields})")
                with cursor.copy("COPY t FROM STDIN") as copy:
                    for row in zip(*columns, strict=True):
                        copy.write_row(row)
                return [row[0] for row in cursor.execute(f"SELECT {expression} FROM t")]

        if owner:
            shutil.chown(folder, owner)
        run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        settings = f"-k {folder} -h '' -c TimeZone=Asia/Kolkata -c jit=off -c fsync=off"
        run("pg_ctl", "-o", settings, "-l", f"{folder}/log", "-w", "start")
        try:
            with psycopg.connect(host=folder, user="test", dbname="postgres") as database:
                yield answers
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
