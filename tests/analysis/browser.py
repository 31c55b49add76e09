"""Headless Chromium, driven through a pipe. It opens only our files, and resolves no host."""

import base64
import json
import os
import subprocess

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # It cannot start as root otherwise.
    "--no-first-run",
    "--no-pings",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-crash-reporter",
    "--disable-extensions",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Browser:
    def __init__(self, program, profile):
        # It reads descriptor 3 and writes descriptor 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", program]
        self.process = subprocess.Popen(
            [*command, *FLAGS, f"--user-data-dir={profile}", "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.unread, self.events, self.calls, self.session = b"", [], 0, {}
        self.linked = None  # The address of a folder that the page may load from.
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)

    def close(self):
        self.process.stdin.close()  # It exits when its pipe ends.
        try:
            self.process.wait(timeout=30)
        finally:
            self.process.kill()
            self.process.stdout.close()

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has exited"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, width=1360, height=900, address=""):
        """`address` is what follows the "#". The page is always loaded afresh."""
        self.load("about:blank")
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.load(path.as_uri() + (address and f"#{address}"))

    def load(self, url):
        self.events.clear()
        loader = self.call("Page.navigate", url=url)["loaderId"]
        while not any(
            (event["name"], event["loaderId"]) == ("load", loader)
            for event in self.seen("Page.lifecycleEvent")
        ):
            self.receive()

    def run(self, script):
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        """Of the elements that are shown."""
        found = f"[...document.querySelectorAll({selector!r})]"
        return self.run(f"{found}.filter(e => e.getClientRects().length).map(e => e.textContent)")

    def bounds(self, selector):
        """Left, top, right and bottom on the screen, of the elements that are shown."""
        found = f"[...document.querySelectorAll({selector!r})]"
        sides = ".map(e => e.getBoundingClientRect()).map(b => [b.left, b.top, b.right, b.bottom])"
        return self.run(f"{found}.filter(e => e.getClientRects().length){sides}")

    def click(self, selector, text=None):
        """With the mouse, on the first such element, or the first with that text."""
        x, y = self.run(f"""(() => {{
          const text = {json.dumps(text)};
          const element = [...document.querySelectorAll({selector!r})]
            .find(e => text === null || e.textContent === text);
          element.scrollIntoView({{block: 'center', inline: 'center'}});
          const box = element.getBoundingClientRect();
          return [box.x + box.width / 2, box.y + box.height / 2];
        }})()""")
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key)

    def type(self, selector, text):
        """In place of what the field holds."""
        self.run(f"(e => (e.focus(), e.select()))(document.querySelector({selector!r}))")
        self.call("Input.insertText", text=text)

    def address(self):
        return self.run("location.hash.slice(1)")

    def problems(self):
        """Errors, blocked loads, and requests for anything but the page and its linked pictures."""
        urls = [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]
        others = [url for url in urls if not url.startswith("data:")][1:]
        others = [url for url in others if not (self.linked and url.startswith(self.linked))]
        return others + self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
