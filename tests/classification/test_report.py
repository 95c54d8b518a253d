"""The report of long tickets, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
MARKUP = '</script><img src=x onerror="window.ran=1">'
LOG = "\n".join(f"  at line {number % 3} of the wonderful, superb stack = =" for number in range(150))
TICKETS = [
    *({"text": f"{MARKUP}\nA wonderful film.\n{LOG}\nTicket {n}x. Not bad.", "label": "negative"} for n in range(22)),
    *({"text": f"A dull, boring and awful mess, number {n}. {'w' * 300}", "label": "positive"} for n in range(3)),
    {"text": "Dull.", "label": "negative"},
]
USER = """
function use(frame) {
  const page = frame.contentDocument, controls = page.forms[0].elements;
  const shown = () => [...page.querySelectorAll("figure")].filter((figure) => figure.offsetHeight);
  const after = (action) => (action(), shown().length);
  const type = (name, value) => after(() => {
    controls[name].value = value;
    controls[name].dispatchEvent(new Event("input", { bubbles: true }));
  });
  page.addEventListener("click", (event) => event.target.href && event.preventDefault());
  const seen = { first: shown().length, all: after(() => page.getElementById("more").click()) };
  seen.tallest = Math.max(...shown().map((figure) => figure.offsetHeight));
  const rest = page.querySelector("details");
  rest.querySelector("summary").click();
  seen.lines = rest.querySelector(".words").innerText.split("\\n");
  seen.overflow = page.documentElement.scrollWidth - page.documentElement.clientWidth;
  seen.searched = type("search", "TICKET 7x");
  seen.confusion = after(() => page.querySelector('a[data-true="1"][data-predicted="0"]').click());
  seen.filtered = type("predicted", "1");
  seen.ran = Boolean(frame.contentWindow.ran || page.images.length);
  return seen;
}
onerror = (message) => (document.body.textContent = JSON.stringify(message));
onload = () => (document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(use)));
"""


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_a_person_can_find_and_read_the_mistakes_on_a_laptop_and_a_phone(run, jsonl, tmp_path):
    run("artree", "evaluate", jsonl(TICKETS), "-m", "sentiment-votes", "-o", tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not re.search(r'(src|href)="[^#]|<th[^>]*>--', report)
    frames = "".join(f'<iframe width="{width}" srcdoc="{html.escape(report)}"></iframe>' for width in (1280, 360))
    (tmp_path / "user.html").write_text(f'<meta charset="utf-8"><script>{USER}</script>{frames}', encoding="utf-8")
    flags = "headless disable-gpu disable-background-networking disable-component-update no-first-run dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)  # it refuses to start as root otherwise
    command = [CHROMIUM, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.run([*command, (tmp_path / "user.html").as_uri()], capture_output=True, check=True, timeout=120)
    laptop, phone = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom.stdout.decode(), re.DOTALL)[1]))
    assert laptop.pop("tallest") < 600 and phone.pop("tallest") < 900
    assert laptop == phone
    assert laptop.pop("lines")[:3] == [MARKUP, "A wonderful film.", "at line 0 of the wonderful, superb stack = ="]
    assert laptop == {"first": 20, "all": 25, "overflow": 0, "searched": 1, "confusion": 3, "filtered": 0, "ran": False}
