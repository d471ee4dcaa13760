"""Drives a headless Chromium through the DevTools protocol, over a pair of pipes. It has no network."""

import json
import os
import shutil
import subprocess
import tempfile


class Browser:
    def __init__(self, width=1400, height=900):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.number, self.session, self.unread, self.events = 0, None, b"", []
        program = os.environ.get("CHROMIUM") or shutil.which("chromium") or "chromium-browser"
        flags = ["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-background-networking"]
        flags += ["--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={self.profile.name}"]
        flags += ["--no-sandbox"] * (os.getuid() == 0)
        # Chromium reads commands from descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "-", program, *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def close(self):
        self.session = None
        self.call("Browser.close")
        self.process.communicate()
        self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.number += 1
        session = {"sessionId": self.session} if self.session else {}
        self.process.stdin.write(
            json.dumps({"id": self.number, "method": method, "params": params, **session}).encode() + b"\0"
        )
        while (message := self.receive()).get("id") != self.number:
            pass
        assert "result" in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, url):
        for address in ("about:blank", url):
            self.events.clear()
            self.call("Page.navigate", url=address)
            while not self.seen("Page.loadEventFired"):
                self.receive()

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def settle(self):
        self.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => e.textContent)")

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)

    def click(self, selector, text=""):
        """With the mouse, on the last element that has the text."""
        x, y = self.evaluate(f"""{{
            const all = [...document.querySelectorAll({json.dumps(selector)})];
            const box = all.findLast((e) => e.textContent.includes({json.dumps(text)})).getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2] }}""")
        for kind in ("Pressed", "Released"):
            self.mouse(kind, x, y, button="left", clickCount=1)
        self.settle()

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key)
        self.settle()

    def type(self, text):
        self.call("Input.insertText", text=text)
