"""Serves the current ClickHouse engine on a loopback port, as much of its HTTP interface as Throng uses."""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlparse

from chdb.session import Session  # type: ignore[import-not-found]

SESSION = Session("engine")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        options = {key: values[0] for key, values in parse_qs(urlparse(self.path).query).items()}
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        query = f"{options['query']}\n{body}" if "query" in options else body
        try:
            # The engine is one session, which could never leave read-only mode.
            if "readonly" in options and not query.upper().startswith(("SELECT", "WITH", "EXISTS")):
                raise RuntimeError("Code: 164. Cannot execute query in readonly mode")
            SESSION.query(f"USE {options.get('database', 'default')}")
            result = SESSION.query(query, options.get("default_format", "TabSeparated"))
            status, answer = 200, result.bytes() if result else b""
        except RuntimeError as error:
            status, answer = 400, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
