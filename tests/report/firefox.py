"""A headless Firefox, driven by the W3C's WebDriver BiDi."""

import base64
import json
import subprocess
import time
from contextlib import contextmanager

from websockets.sync.client import connect

PATIENCE_SECONDS = 120
_LISTENING = "WebDriver BiDi listening on "
# Downloads go to the profile's folder, and are not opened.
_PREFERENCES = {
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "pdfjs.disabled": True,
}


class Firefox:
    def __init__(self, socket, folder):
        self.socket, self.folder, self.logged = socket, folder, []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.tab = self.send("browsingContext.create", type="tab")["context"]
        viewport = {"width": 1280, "height": 900}
        self.send("browsingContext.setViewport", context=self.tab, viewport=viewport)

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(PATIENCE_SECONDS)))["type"] == "event":
            self.logged.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, path):
        self.send("browsingContext.navigate", context=self.tab, url=path.as_uri(), wait="complete")

    def until(self, expression):
        """Give a value once it is true. In the expression, $ finds an element."""
        source = f"JSON.stringify((($) => {expression})((css) => document.querySelector(css)))"

        def value():
            target = {"context": self.tab}
            found = self.send(
                "script.evaluate", expression=source, target=target, awaitPromise=False
            )
            assert found["type"] == "success", found
            return json.loads(found["result"].get("value", "null"))

        return _wait(value)

    def click(self, selector, x=0.5, y=0.5):
        """Click at these shares of an element's width and height."""
        found = f"$({json.dumps(selector)})"
        scroll = f"{found}?.scrollIntoView({{block: 'center'}})"
        box = self.until(f"({scroll}, {found}?.getBoundingClientRect())")
        point = {"x": round(box["x"] + x * box["width"]), "y": round(box["y"] + y * box["height"])}
        press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", **point}, *press])

    def type(self, keys):
        kinds = ("keyDown", "keyUp")
        self._act("key", [{"type": kind, "value": key} for key in keys for kind in kinds])

    def downloaded(self, name):
        path = self.folder / name
        return _wait(
            lambda: path.exists() and not any(self.folder.glob("*.part")) and path.read_bytes()
        )

    def print_to(self, path):
        pdf = self.send(
            "browsingContext.print", context=self.tab, page={"width": 21, "height": 29.7}
        )
        path.write_bytes(base64.b64decode(pdf["data"]))
        return path

    def _act(self, kind, actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self.send("input.performActions", context=self.tab, actions=[source])


@contextmanager
def launched(program, folder):
    preferences = _PREFERENCES | {"browser.download.dir": str(folder)}
    lines = (
        f"user_pref({json.dumps(key)}, {json.dumps(value)});" for key, value in preferences.items()
    )
    (folder / "user.js").write_text("\n".join(lines))
    command = [
        program,
        "--headless",
        "--no-remote",
        "--profile",
        folder,
        "--remote-debugging-port=0",
    ]
    log = folder / "output.txt"
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            address = _wait(lambda: log.read_text().partition(_LISTENING)[2].split()[:1])[0]
            with connect(
                f"{address}/session", max_size=None, proxy=None, ping_interval=None
            ) as socket:
                yield Firefox(socket, folder)
        finally:
            process.terminate()


def _wait(attempt):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := attempt()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found
