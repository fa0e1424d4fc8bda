"""The report as text, and in a headless browser."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import meshgp as mg

MARKUP_NAME = '</script><b id="bold">$title & é'
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --enable-unsafe-swiftshader --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --enable-logging=stderr --window-size=700,600"
)
# Runs after the page's own script, operates the controls, and stores the results in the title.
TEST_SCRIPT = """<script type="module">
const getElement = id => document.getElementById(id);
const canvas = getElement("canvas");
const box = canvas.getBoundingClientRect();
const centre = { clientX: box.x + box.width / 2, clientY: box.y + box.height / 2 };
const images = new Set();
for (const runAction of [
  () => getElement("reset").click(),
  () => getElement("markers").click(),
  () => getElement("layers").lastChild.click(),
  () => canvas.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft" })),
  () => canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: -200, ...centre })),
]) {
  runAction();
  images.add(canvas.toDataURL());
}
getElement("reset").click();
canvas.dispatchEvent(new MouseEvent("click", centre));
document.title = JSON.stringify({
  imageCount: images.size,
  readout: getElement("readout").textContent,
  heading: document.querySelector("h1").textContent,
  hasInjectedMarkup: getElement("bold") !== null,
  requestCount: performance.getEntriesByType("resource").length,
});
</script>"""


def render_report(post, directory, **options):
    mg.plot.report(post, directory / "report.html", **options)
    return (directory / "report.html").read_text("utf-8")


@pytest.mark.parametrize("kind", ["surface", "volume", "cloud", "weights", "1 input", "2 inputs", "3 inputs"])
def test_page_is_self_contained_and_has_the_scores(kind, models, tmp_path):
    page = render_report(models[kind], tmp_path, title=MARKUP_NAME, name=MARKUP_NAME)
    assert f"{models[kind].validate().rmse:.4g}" in page
    assert html.escape(repr(models[kind].kernel)) in page
    assert "<b id" not in page
    page_without_base64 = re.sub(r'"[\w+/=]{40,}"', "", page)
    assert not re.search(r"https?:|\bsrc=|\bnan\b", page_without_base64)


def test_unavailable_validation_is_reported(tmp_path):
    post = mg.fit([[0.0]], [1.0], mg.RBF(1, 1), extra_noise_sd=0)
    assert "Not available" in render_report(post, tmp_path)


def test_suspect_without_a_line_is_named_by_its_index(tmp_path):
    x = np.linspace(0, 1, 30)
    y = np.where(np.arange(30) == 7, 50, x)
    post = mg.fit(x[:, None], y, mg.RBF(1, 1), extra_noise_sd=0.1)
    assert "observation 8 (y[7]): 50," in render_report(post, tmp_path)


def test_viewer_has_the_integer_labels_of_a_graph(tmp_path):
    graph = mg.Graph.from_edges([30, 10], [10, 20])
    post = mg.fit(graph.at([10, 20]), [1, 2], mg.Matern(1.5, 1, 1), extra_noise_sd=0.1)
    data = json.loads(re.search('id="data">(.*?)</script>', render_report(post, tmp_path))[1])
    assert data["labels"] == [str(label) for label in graph.labels]


@pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH")
@pytest.mark.parametrize("kind", ["surface", "roads"])
def test_viewer_works_in_a_browser(kind, models, tmp_path):
    post = models[kind]
    path = tmp_path / "test.html"
    path.write_text(render_report(post, tmp_path, title=MARKUP_NAME) + TEST_SCRIPT, "utf-8")
    command = [CHROMIUM, *CHROMIUM_FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    process = subprocess.run(
        [*command, path.as_uri()], capture_output=True, encoding="utf-8", timeout=60, check=True
    )
    # The software driver logs a performance warning whenever pixels are read back.
    assert not [line for line in process.stderr.splitlines() if "CONSOLE" in line and "GPU stall" not in line]
    results = json.loads(html.unescape(re.search("<title>(.*?)</title>", process.stdout)[1]))
    location, mean, _ = results.pop("readout").split(" · ")
    assert results == {"imageCount": 5, "heading": MARKUP_NAME, "hasInjectedMarkup": False, "requestCount": 0}
    label = location.partition(" ")[2]
    site = post.domain.at([label if kind == "roads" else int(label)])
    assert float(mean.split()[1]) == pytest.approx(post.predict(site).mean[0], abs=0.01)
