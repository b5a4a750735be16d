"""Serves ClickHouse, run in process by its makers' chdb package, to the benchmark.

Usage: serve.py SCHEMA_FILE DATA_DIR PORT

Rows are collected in a file and inserted in one statement at the flush, which
is the cheapest way to load ClickHouse.
"""

import signal
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from chdb.session import Session

schema, data_dir, port = sys.argv[1:]
session = Session(data_dir)
lock = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        sql = parse_qs(urlsplit(self.path).query).get("sql", ["SELECT 1"])[0]
        with lock:
            self.reply(session.query(sql, "JSONEachRow").bytes())

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with lock:
            rows.write(body)
            if self.path == "/flush":
                rows.flush()
                session.query(f"INSERT INTO logs FROM INFILE '{rows.name}' FORMAT RowBinary")
        self.reply(b"")

    def reply(self, body: bytes) -> None:
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


# The query condition cache remembers which granules an earlier run matched, so it is a result cache.
for statement in ("CREATE DATABASE IF NOT EXISTS bench", "USE bench", Path(schema).read_text(), "SET use_query_condition_cache = 0"):
    session.query(statement)
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
with session, tempfile.NamedTemporaryFile() as rows:
    ThreadingHTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
