"""A loopback server with the layout of dumps.wikimedia.org, which can be told to misbehave."""

import bz2
import gzip
import hashlib
import json
import re
import threading
import time
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.wiki import make_xml_export

JOBS = {
    "page_props": "pagepropstable",
    "categorylinks": "categorylinkstable",
    "page": "pagetable",
    "linktarget": "linktargettable",
    "redirect": "redirecttable",
}


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    time: float


class Mirror(ThreadingHTTPServer):
    """Use in a `with` block, and pass `url` as the mirror. Like most real ones, it is not at the server's root."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/dumps"
        self.files, self.requests, self.faults = {}, [], defaultdict(list)
        self.delay = self.busy = self.most_busy = 0
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add_run(self, wiki, date, parts, tables=None, index=None, **states):
        """`parts` is a list of {title: wikitext}, whose page ids count from 1 across the parts.

        `tables` maps a table's name to its SQL, and `index` is the text of a multistream index.
        A job is done unless named, as in `articlesdump="in-progress"`.
        """
        directory = f"/{wiki}/{date}"
        articles = {
            f"pages-articles{number}.xml-{ids}.bz2" if len(parts) > 1 else "pages-articles.xml.bz2": content
            for number, (ids, content) in enumerate(_parts(wiki, parts), 1)
        }
        made = {JOBS[name]: {f"{name}.sql.gz": gzip.compress(sql.encode())} for name, sql in (tables or {}).items()}
        if index:
            made["articlesmultistreamdump"] = {"pages-articles-multistream-index.txt.bz2": bz2.compress(index.encode())}
        jobs = {}
        for job, files in {"articlesdump": articles, **made}.items():
            files = {f"{wiki}-{date}-{name}": content for name, content in sorted(files.items())}
            self.files |= {f"{directory}/{name}": content for name, content in files.items()}
            listed = {
                name: {"size": len(content), "url": f"{directory}/{name}", "sha1": hashlib.sha1(content).hexdigest()}
                for name, content in files.items()
            }
            jobs[job] = {"status": states.get(job, "done"), "updated": "", "files": listed}
        self.files[f"{directory}/dumpstatus.json"] = json.dumps({"jobs": jobs, "version": "0.8"}).encode()
        self.files[f"/{wiki}/latest/index.html"] = b""

    def add_export(self, wiki, date, parts, *, finished=True):
        """A content export, whose date is written YYYY-MM-DD."""
        directory = f"/other/mediawiki_content_current/{wiki}/{date}/xml/bzip2"
        files = {f"{wiki}-{date}-{ids}.xml.bz2": content for ids, content in _parts(wiki, parts)}
        self.files |= {f"{directory}/{name}": content for name, content in files.items()}
        if finished:
            sums = (f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in sorted(files.items()))
            self.files[f"{directory}/SHA256SUMS"] = "".join(sums).encode()

    def fail(self, name, *faults):
        """Spend one fault on each next request for a path that contains `name`.

        A fault is a status, a (status, Retry-After) pair, a URL to redirect to, "drop" (half way),
        "drop quietly" (with no length sent), "corrupt", "ignore range" or "too long".
        """
        self.faults[name] += faults

    def get_requests(self, name):
        return [request for request in self.requests if request.method == "GET" and name in request.path]

    def get_content(self, path):
        if path.endswith("/"):
            names = {re.match(r"[^/]*/?", file[len(path) :])[0] for file in self.files if file.startswith(path)}
            links = "".join(f'<a href="{name}">{name}</a>\n' for name in ["../", *sorted(names)])
            return f"<html><body><pre>{links}</pre></body></html>".encode() if names else None
        return self.files.get(path)


def _parts(wiki, parts):
    first = 1
    for pages in parts:
        xml = make_xml_export(pages, language=wiki.removesuffix("wiki"), first_id=first)
        yield f"p{first}p{first + len(pages) - 1}", bz2.compress(xml.encode())
        first += len(pages)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror, path = self.server, self.path.removeprefix("/dumps")
        with mirror.lock:
            mirror.requests.append(Request(self.command, path, dict(self.headers), time.monotonic()))
            fault = next((faults.pop(0) for name, faults in mirror.faults.items() if faults and name in path), None)
            mirror.busy += 1
            mirror.most_busy = max(mirror.most_busy, mirror.busy)
        time.sleep(mirror.delay)
        with mirror.lock:
            mirror.busy -= 1
        content = mirror.get_content(path.partition("?")[0]) if self.path.startswith("/dumps/") else None
        if self.headers.get("User-Agent", "python").lower().startswith("python"):
            self._send(403)
        elif isinstance(fault, int):
            self._send(fault)
        elif isinstance(fault, tuple):
            self._send(fault[0], {"Retry-After": fault[1]})
        elif str(fault).startswith("http://"):
            self._send(302, {"Location": fault})
        elif content is None:
            self._send(404)
        else:
            self._send_file(content, fault)

    do_HEAD = do_GET

    def _send_file(self, content, fault):
        start = 0 if fault == "ignore range" else int(self.headers.get("Range", "bytes=0-")[6:-1])
        if start and start >= len(content):
            return self._send(416)
        body = {"corrupt": content[:-1] + bytes([content[-1] ^ 1]), "too long": content * 2}.get(fault, content)[start:]
        headers = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"} if start else {}
        if fault != "drop quietly":
            headers["Content-Length"] = len(body)
        self._send(206 if start else 200, headers, body[: len(body) // 2] if str(fault).startswith("drop") else body)

    def _send(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        # The client may have given up already.
        with suppress(ConnectionError):
            self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass
