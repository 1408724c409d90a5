"""A SPARQL endpoint on the loopback interface, backed by an Oxigraph store."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import parse_qs

from pyoxigraph import QueryResultsFormat, Store


@contextmanager
def serve_endpoint(*files, tamper=lambda body: (200, body), redirects=None):
    """Yield its address. `tamper` turns the true answer into the status and body that are sent.

    `redirects` maps a request path to the status and the location that it is answered with.
    """
    store = Store()
    for path in files:
        store.load(path=path)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            query = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["query"][0]
            if self.path in (redirects or {}):
                status, location = redirects[self.path]
                self.send_response(status)
                self.send_header("Location", location)
                self.end_headers()
                return
            status, body = tamper(store.query(query).serialize(format=QueryResultsFormat.JSON))
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/sparql"
        finally:
            server.shutdown()
