"""A page object for the web page, and a server into which a test can inject faults."""

import asyncio
import socket
import threading

import uvicorn
from starlette.responses import JSONResponse

from tests.support.browsers import wait_until
from topiclink.server.access import AccessPolicy
from topiclink.server.app import create_app

_IMPORT_EDITOR = "const { editor } = await import('/page/editor.js')"
_GET_ELEMENT_CENTER = """(selector, text) => {
    const element = [...document.querySelectorAll(selector)]
        .find((node) => node.checkVisibility() && !node.disabled && node.textContent.includes(text));
    element?.scrollIntoView({ block: "nearest" });
    const box = element?.getClientRects()[0];
    return box && [box.x + box.width / 2, box.y + box.height / 2];
}"""
_IS_VISIBLE = """(selector) => {
    const element = document.querySelector(selector);
    const box = element?.getClientRects()[0];
    return Boolean(box && element.contains(document.elementFromPoint(box.x + 4, box.y + box.height / 2)));
}"""


class FaultInjectingServer:
    """Runs the real application in a thread, and records the `request_paths`.

    API requests block while `is_paused`, and get a 503 while `error_message` is set. Static files are always served.
    """

    def __init__(self, kb, indices=None):
        self._app = create_app(kb, AccessPolicy(["127.0.0.1"]), indices)
        self._port = 0
        self.kb = kb
        self.is_paused = False
        self.error_message = None
        self.request_paths = []

    async def _handle_request(self, scope, receive, send):
        is_api = scope["path"] != "/" and not scope["path"].startswith("/page/")
        self.request_paths.append(scope["path"])
        while is_api and self.is_paused:
            await asyncio.sleep(0.02)
        app = JSONResponse({"error": self.error_message}, 503) if is_api and self.error_message else self._app
        await app(scope, receive, send)

    def start(self):
        """Listen on a free port or, after `stop`, on the same port as before."""
        listener = socket.create_server(("127.0.0.1", self._port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}/"
        config = uvicorn.Config(self._handle_request, interface="asgi3", lifespan="off", log_config=None)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def stop(self):
        self._server.should_exit = True
        self.is_paused = False
        self._thread.join()


class EditorPage:
    """The `expect_` methods retry until their assertion holds. Other attributes are delegated to the browser tab."""

    def __init__(self, tab):
        self._tab = tab

    def __getattr__(self, name):
        return getattr(self._tab, name)

    def open(self, server):
        """Load the page with empty storage."""
        self.set_viewport(1280, 800)
        self.goto(f"{server.url}page/icon.svg")
        self.evaluate("() => { localStorage.clear(); sessionStorage.clear(); }")
        self.goto(server.url)
        self.wait_until_linked()

    def get_element_texts(self, selector):
        function = "(selector) => [...document.querySelectorAll(selector)].map((element) => element.textContent)"
        return self.evaluate(function, selector)

    def expect_texts(self, selector, *texts):
        """The elements that match `selector` have exactly `texts`. Without `texts`, no element matches."""
        wait_until(lambda: self.get_element_texts(selector), list(texts))

    def expect_substring(self, selector, substring):
        def find_substring():
            text = " ".join(self.get_element_texts(selector))
            return substring if substring in text else text  # A failure shows the whole text.

        wait_until(find_substring, substring)

    def expect_visible(self, selector):
        """The element is in the viewport, and not covered by another."""
        wait_until(lambda: self.evaluate(_IS_VISIBLE, selector))

    def expect_focus(self, selector):
        wait_until(lambda: self.evaluate("(selector) => document.activeElement.matches(selector)", selector))

    def expect_links(self, *rows):
        """The table has exactly `rows`, which are pairs of a mention's text and its link's label."""
        selector = "#links tbody :is(th > bdi, td:first-of-type bdi:first-child)"
        self.expect_texts(selector, *(cell for row in rows for cell in row))

    def wait_until_linked(self):
        wait_until(lambda: self.evaluate("() => document.querySelector('#links')?.ariaBusy"), "false")

    def click(self, selector, text=""):
        """Click the first visible, enabled element that matches `selector` and contains `text`."""
        wait_until(lambda: self.evaluate(_GET_ELEMENT_CENTER, selector, text) is not None)
        self.click_at(*self.evaluate(_GET_ELEMENT_CENTER, selector, text))

    def follow_link(self, selector):
        """Navigate to a link's target and wait until it has loaded, which `click` does not."""
        self.expect_visible(selector)
        self.goto(self.evaluate("(selector) => document.querySelector(selector).href", selector))

    def evaluate_with_editor(self, body, *arguments):
        """Run the JavaScript `body` with the CodeMirror view in `editor`, and `arguments` in `args`."""
        return self.evaluate(f"async (...args) => {{ {_IMPORT_EDITOR}; {body} }}", *arguments)

    def get_text(self):
        return self.evaluate_with_editor("return editor.state.doc.toString()")

    def set_text(self, text):
        """Replace the whole text in one edit, and put the cursor at its start."""
        changes = "{ from: 0, to: editor.state.doc.length, insert: args[0] }"
        body = f"editor.dispatch({{ changes: {changes}, selection: {{ anchor: 0 }} }}); editor.focus()"
        self.evaluate_with_editor(body, text)
        self.wait_until_linked()

    def select_text(self, text):
        """Select the first occurrence of `text`."""
        body = """
            const anchor = editor.state.doc.toString().indexOf(args[0]);
            editor.focus();
            editor.dispatch({ selection: { anchor, head: anchor + args[0].length } })"""
        self.evaluate_with_editor(body, text)

    def link_text(self, text, title):
        """Link the first occurrence of `text` to the entity `title`, through the panel's search field."""
        self.select_text(text)
        self.press("Control+k")
        self.type(title)
        self.click(f"#candidates:not(:has(h4)) [aria-label='Link to {title}']")
        self.expect_texts("#mention-details h3", title)

    def download_export(self, format):
        return self.capture_download(lambda: self.click(f"#exports [value={format}]")).read_bytes()
