"""A common interface for a Chromium tab and a Firefox tab, so that one test runs in both.

Playwright drives Chromium. It cannot drive a stock Firefox, so that is driven through WebDriver BiDi.
A tab records its uncaught errors in `errors`, and the URL of every request in `request_urls`.
"""

import json
import re
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from itertools import count

import websocket

from tests.support.cluster import skip_unless_in_ci

TIMEOUT_SECONDS = 60
_WEBDRIVER_KEY_CODES = {
    "Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Shift": "\ue008", "Control": "\ue009", "Alt": "\ue00a",
    "Escape": "\ue00c", "End": "\ue010", "Home": "\ue011", "ArrowLeft": "\ue012", "ArrowUp": "\ue013",
    "ArrowRight": "\ue014", "ArrowDown": "\ue015",
}  # fmt: skip
# Remote control disables most background services. Disabling DNS keeps the others off the network.
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.enabled": False,
    "extensions.update.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


def require_program(*names):
    """Return the path of the first of `names` that is on PATH. Without one, skip the test, or fail it in CI."""
    for name in names:
        if path := shutil.which(name):
            return path
    return skip_unless_in_ci(f"needs {names[0]} on PATH")


def wait_until(get_value, expected=True):
    """Poll `get_value` until it returns `expected`, and fail after `TIMEOUT_SECONDS`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    actual = get_value()
    while actual != expected and time.monotonic() < deadline:
        time.sleep(0.05)
        actual = get_value()
    assert actual == expected, f"Expected {expected!r}, got {actual!r}"


class ChromiumTab:
    def __init__(self, page):
        self._page = page
        self.errors = []
        self.request_urls = []
        page.on("request", lambda request: self.request_urls.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error))
        page.on("console", self._record_csp_violation)
        self.goto = page.goto
        self.reload = page.reload
        self.click_at = page.mouse.click
        self.press = page.keyboard.press
        self.type = page.keyboard.type
        self.set_input_file = page.set_input_files

    def _record_csp_violation(self, message):
        if "Content Security" in message.text:
            self.errors.append(message.text)

    def evaluate(self, function, *arguments):
        return self._page.evaluate(f"(args) => ({function})(...args)", list(arguments))

    def go_back(self):
        self._page.go_back(wait_until="commit")

    def set_viewport(self, width, height):
        self._page.set_viewport_size({"width": width, "height": height})

    def capture_download(self, start_download):
        with self._page.expect_download() as download:
            start_download()
        return download.value.path()


class FirefoxTab:
    def __init__(self, socket, download_directory):
        self._socket = socket
        self._download_directory = download_directory
        self._command_ids = count()
        self.errors = []
        self.request_urls = []
        self._send_command("session.new", capabilities={})
        self._context = self._send_command("browsingContext.create", type="tab")["context"]
        events = ["log.entryAdded", "network.beforeRequestSent"]
        self._send_command("session.subscribe", events=events, contexts=[self._context])

    def _send_command(self, method, **params):
        """Return the command's result, and record the events that arrive before it."""
        self._socket.send(json.dumps({"id": next(self._command_ids), "method": method, "params": params}))
        while (message := json.loads(self._socket.recv()))["type"] == "event":
            event = message["params"]
            if "request" in event:
                self.request_urls.append(event["request"]["url"])
            elif event["type"] == "javascript" and event["level"] == "error":
                self.errors.append(event["text"])
        assert message["type"] == "success", message
        return message["result"]

    def _send_tab_command(self, method, **params):
        return self._send_command(method, context=self._context, **params)

    def _evaluate_expression(self, expression):
        target = {"context": self._context}
        response = self._send_command("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert response["type"] == "success", response["exceptionDetails"]["text"]
        return response["result"]

    def _perform_actions(self, device, actions):
        self._send_tab_command("input.performActions", actions=[{"type": device, "id": device, "actions": actions}])

    def evaluate(self, function, *arguments):
        call = f"Promise.resolve(({function})(...{json.dumps(arguments)}))"
        return json.loads(self._evaluate_expression(f"{call}.then((value) => JSON.stringify(value ?? null))")["value"])

    def goto(self, url):
        self._send_tab_command("browsingContext.navigate", url=url, wait="complete")

    def reload(self):
        self._send_tab_command("browsingContext.reload", wait="complete")

    def go_back(self):
        self._send_tab_command("browsingContext.traverseHistory", delta=-1)

    def set_viewport(self, width, height):
        self._send_tab_command("browsingContext.setViewport", viewport={"width": width, "height": height})

    def click_at(self, x, y):
        button_actions = [{"type": action, "button": 0} for action in ("pointerDown", "pointerUp")]
        self._perform_actions("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *button_actions])

    def press(self, shortcut):
        keys = [_WEBDRIVER_KEY_CODES.get(key, key) for key in shortcut.split("+")]
        presses = [{"type": "keyDown", "value": key} for key in keys]
        releases = [{"type": "keyUp", "value": key} for key in reversed(keys)]
        self._perform_actions("key", presses + releases)

    def type(self, text):
        actions = [{"type": action, "value": key} for key in text for action in ("keyDown", "keyUp")]
        self._perform_actions("key", actions)

    def set_input_file(self, selector, path):
        node = self._evaluate_expression(f"document.querySelector({json.dumps(selector)})")
        self._send_tab_command("input.setFiles", element={"sharedId": node["sharedId"]}, files=[str(path)])

    def capture_download(self, start_download):
        directory = self._download_directory
        for old_file in directory.iterdir():
            old_file.unlink()
        start_download()
        # During a download, the directory has an empty file and a .part file.
        wait_until(lambda: [path.suffix != ".part" and path.stat().st_size > 0 for path in directory.iterdir()], [True])
        return next(directory.iterdir())


@contextmanager
def launch_firefox(directory):
    """Yield a tab of a headless Firefox whose profile, downloads and log are in `directory`."""
    profile_directory = directory / "profile"
    download_directory = directory / "downloads"
    log_path = directory / "log"
    command = [require_program("firefox-esr", "firefox"), "--headless", "--no-remote", "--profile", profile_directory]
    profile_directory.mkdir()
    download_directory.mkdir()
    preferences = {**_FIREFOX_PREFERENCES, "browser.download.dir": str(download_directory)}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()]
    (profile_directory / "user.js").write_text("".join(lines))
    with log_path.open("w") as log:
        process = subprocess.Popen([*command, "--remote-debugging-port", "0"], stdout=log, stderr=log)
    try:
        wait_until(lambda: "ws://" in log_path.read_text())
        url = re.search(r"ws://\S+", log_path.read_text())[0]
        options = {"suppress_origin": True, "http_no_proxy": ["*"]}
        with closing(websocket.create_connection(f"{url}/session", 3 * TIMEOUT_SECONDS, **options)) as socket:
            yield FirefoxTab(socket, download_directory)
    finally:
        process.terminate()
        process.wait()
