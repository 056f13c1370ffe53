"""Opens a page in headless Chromium, cut off from the network."""

import html
import json
import re
import shutil
import tempfile
import unittest
from pathlib import Path
from typing import Any

from support import process

needed = unittest.skipUnless(shutil.which("chromium"), "needs chromium on PATH")

CHROMIUM = [
    "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr", "--dump-dom",
]  # fmt: skip
PROBE = """<script>{
const all = selector => [...document.querySelectorAll(selector)];
const count = selector => all(selector).length;
const texts = selector => all(selector).map(node => node.textContent);
const textContent = JSON.stringify((() => { %s })());
document.body.append(Object.assign(document.createElement("output"), { textContent }));
}</script>"""


def evaluate(page: str, script: str) -> Any:
    """Returns what `script` returns on the page. It can use PROBE's three functions."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "page.html"
        path.write_text(page + PROBE % script)
        run = process.run([*CHROMIUM, f"--user-data-dir={folder}/profile", path.as_uri()])
    result = re.search("<output>(.*)</output>", run.stdout)
    # Script errors and refused requests both end up on the console.
    if ":CONSOLE" in run.stderr or not result:
        raise process.Failed(f"the page did not load cleanly:\n{run.stderr}")
    return json.loads(html.unescape(result[1]))
