"""Use a page in a real Chromium, by its DevTools protocol over a pipe."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
LAPTOP, PHONE = (1280, 720), (360, 640)
KEY_CODES = {"Tab": 9, "Enter": 13, "PageDown": 34, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
HELPERS = """
var $ = (selector) => document.querySelector(selector);
var $$ = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
var overflow = () => document.documentElement.scrollWidth - document.documentElement.clientWidth;
"""


class Browser:
    """One tab. Its scripts have `$`, `$$` for the visible elements, and `overflow`."""

    def __init__(self, process):
        self.process, self.calls, self.session, self.unread, self.events = process, 0, {}, b"", []
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", **target, flatten=True)
        self.send("Page.enable")
        self.send("Runtime.enable")
        self.send("Page.addScriptToEvaluateOnNewDocument", source=HELPERS)

    def open(self, path, screen=PHONE):
        self.resize(screen)
        self.load("Page.navigate", url=path.as_uri())

    def resize(self, screen):
        width, height = screen
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def load(self, method, until="Page.loadEventFired", **parameters):
        self.events.clear()
        self.send(method, **parameters)
        while until not in self.events:
            self.receive()

    def js(self, expression):
        found = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in found, found
        return found["result"].get("value")

    def press(self, key):
        details = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key]}
        self.send("Input.dispatchKeyEvent", type="keyDown", text="\r" if key == "Enter" else "", **details)
        self.send("Input.dispatchKeyEvent", type="keyUp", **details)

    def type(self, selector, text):
        self.js(f"$('{selector}').select()")
        self.send("Input.insertText", text=text)

    def back(self):
        self.js("new Promise((done) => { addEventListener('popstate', () => setTimeout(done)); history.back() })")

    def send(self, method, **parameters):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            answer = self.receive()
            if answer.get("id") == self.calls:
                assert "error" not in answer, answer
                return answer["result"]

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "Chromium has ended."
            self.unread += more
        line, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(line)
        assert message.get("method") != "Runtime.exceptionThrown", message
        self.events.append(message.get("method"))
        return message


@contextmanager
def chromium(profile):
    if CHROMIUM is None or os.name != "posix":
        pytest.skip("needs Chromium and a shell")
    flags = "headless disable-gpu disable-background-networking disable-component-update no-first-run hide-scrollbars"
    flags = [*flags.split(), "remote-debugging-pipe", f"user-data-dir={profile}"]
    if os.geteuid() == 0:
        flags.append("no-sandbox")  # it refuses to start as root otherwise
    # Chromium reads commands from the descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", CHROMIUM, *(f"--{flag}" for flag in flags)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
