"""The report, the page of explanations and the map, as a person uses them in a real browser."""

import json
import re

import numpy as np
import pytest

from hf_mlvae_artree.classification.neural.torch_model import TorchModel
from hf_mlvae_artree.generation.latent_map import save_map
from tests.browser import LAPTOP, PHONE, chromium
from tests.classification.strategies import TASKS

MARKUP = '</script><img src=x onerror="window.ran=1">'
LOG = "\n".join(f"    at line {number % 3} of the wonderful, superb stack = =" for number in range(40))
ARABIC = "@user هذا الفيلم جميــل جدا بـ"
TICKETS = [
    *({"text": f"{MARKUP}\nA wonderful film.\n{LOG}\nTicket ({n}x).\n{LOG}", "label": "negative"} for n in range(22)),
    *({"text": f"A dull, boring and awful mess, number {n}. {'w' * 300}", "label": "positive"} for n in range(2)),
    {"text": f"{ARABIC} awful", "label": "positive"},
    {"text": "It is not good, but never awful, and the plot is not bad. " * 5 + "Dull, dull.", "label": "positive"},
    *({"text": f"Dreadful, awful, boring, terrible and dull {n}.", "label": "negative"} for n in range(12)),
]
SHOWN = "$$('figure').length"
CHOICE = "[...$('form').querySelectorAll('select, input')].map((control) => control.value)"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture(scope="module")
def tickets(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "tickets.jsonl"
    path.write_text("\n".join(map(json.dumps, TICKETS)))
    return path


@pytest.fixture(scope="module")
def report(run, tickets):
    """Its path and its metrics."""
    path = tickets.with_name("report.html")
    options = ["-m", "sentiment-votes", "--baseline", "sentiment-votes", "-o", path, "--json"]
    return path, json.loads(run("artree", "evaluate", tickets, *options).stdout)


@pytest.fixture
def page(browser, report):
    browser.open(report[0])
    browser.js("history.replaceState(null, ''); show()")  # opening the same address keeps its entry
    return browser


def cells(browser, table):
    return browser.js(f"$$('{table} tr:has(td)').map((row) => [...row.cells].map((cell) => cell.innerText))")


def test_the_page_needs_no_other_file_and_runs_no_text(page, report):
    assert not re.search(r'(src|href)="[^#]', report[0].read_text(encoding="utf-8"))
    assert page.js("[window.ran, document.images.length]") == [None, 0]


def test_it_gives_the_confidence_for_each_wanted_accuracy(page, report):
    assert "--unsure-below" in page.js("document.body.innerText")
    assert cells(page, "#thresholds") == [
        [f"{row['wanted']:.0%}", "not reached", "–"]
        if row["answered"] is None
        else [f"{row['wanted']:.0%}", f"{row['unsure_below']:.4f}", f"{row['answered']:.1%}"]
        for row in report[1]["for_accuracy"]
    ]
    assert [row["wanted"] for row in report[1]["for_accuracy"]] == [0.8, 0.9, 0.95, 0.99]


def test_several_labels_have_a_majority_and_a_calibration_error_beside_their_accuracy(
    browser, run, jsonl, make_artree, word_pieces, tmp_path
):
    model = make_artree(tokenizer=word_pieces, encoder_type="vote-tree", **TASKS["several"])
    TorchModel(model, word_pieces).save_pretrained(tmp_path / "model")
    data = jsonl({"text": "the parcel", "label": [f"LABEL_{n}" for n in own]} for own in ([0, 2], [0, 2], [0, 2], [1]))
    run("artree", "evaluate", data, "-m", tmp_path / "model", "-o", tmp_path / "report.html")
    score = json.loads(run("artree", "predict", data, "-m", tmp_path / "model").stdout.splitlines()[0])["score"]
    browser.open(tmp_path / "report.html")
    accuracy, majority, *_, error = browser.js("$$('.headlines > div').map((box) => box.innerText)")
    assert majority.startswith("75.0%") and "LABEL_0, LABEL_2" in majority
    assert error.startswith(f"{abs(score - float(accuracy.partition('%')[0]) / 100):.1%}")


def test_after_back_the_filters_and_the_list_agree(page, report):
    (wrong,) = (row["count"] for row in report[1]["confusions"] if row["true"] == "positive")
    page.js("$('#confusions a[data-true=\"1\"]').click()")
    assert (page.js(CHOICE), page.js(SHOWN)) == (["", "1", "0", ""], wrong)
    page.back()
    assert (page.js(CHOICE), page.js(SHOWN)) == (["", "", "", ""], 20)
    page.type("input", "(7x")
    page.load("Page.navigate", url="about:blank")
    page.load("Runtime.evaluate", until="Page.frameNavigated", expression="setTimeout(() => history.back())")
    while page.js("location.protocol + document.readyState") != "file:complete":
        pass
    assert (page.js(CHOICE), page.js(SHOWN)) == (["", "", "", "(7x"], 1)


def test_a_search_shows_its_match_reads_only_the_typed_text_and_can_be_cleared(page):
    page.type("input", "TICKET  (7X)")
    assert page.js("$$('.match mark').map((mark) => mark.innerText)") == ["Ticket (7x)"]
    assert "…" in page.js("$$('.preview')[0].innerText")
    page.type("input", "…")
    assert page.js(SHOWN) == 0
    page.js("$('[name=true]').value = 1; $('form').dispatchEvent(new Event('input')); $('#clear').focus()")
    page.press("Enter")
    assert (page.js(CHOICE), page.js(SHOWN), page.js("$$('.match').length")) == (["", "", "", ""], 20, 0)


def test_show_more_leaves_the_keyboard_at_the_first_new_row(page):
    page.js("$('#more').focus()")
    page.press("Enter")
    assert page.js(SHOWN) > 20
    assert page.js("$$('figure').indexOf(document.activeElement)") == 20


def test_the_rows_that_a_model_mends_and_breaks_can_be_shown(browser, run, make_artree, word_pieces, jsonl, tmp_path):
    model = make_artree(tokenizer=word_pieces, encoder_type="vote-tree", id2label={0: "positive", 1: "negative"})
    model.model.encoder.votes.base.weight.data[0, 0] = 100  # it always says "positive"
    TorchModel(model, word_pieces).save_pretrained(tmp_path / "old")
    labels = {
        "Dull.": "negative",
        "Awful.": "negative",
        "Boring.": "positive",
        "Superb.": "negative",
        "Fun.": "positive",
    }
    data = jsonl({"text": text, "label": label} for text, label in labels.items())
    run("artree", "evaluate", data, "-m", "sentiment-votes", "--baseline", tmp_path / "old", "-o", tmp_path / "a.html")
    browser.open(tmp_path / "a.html")
    shown = "$$('.typed').map((text) => text.innerText).sort()"
    assert browser.js(shown) == ["Boring.", "Superb."]
    for change, texts in [("mended", ["Awful.", "Dull."]), ("broken", ["Boring."])]:
        assert browser.js(f"$('a[data-change={change}]').click(); {shown}") == texts
        assert browser.js("$('[name=change]').value") == change


@pytest.mark.parametrize("screen", [PHONE, LAPTOP])
def test_each_mistake_fits_the_screen_with_its_colour_key(page, screen):
    page.resize(screen)
    page.js("$('#more').click()")
    assert page.js("Math.max(...$$('figure').map((figure) => figure.offsetHeight))") <= screen[1]
    assert page.js("$$('.preview').every((text) => text.scrollHeight <= text.clientHeight + 2)")
    assert page.js("$$('figure').every((figure) => figure.querySelectorAll('.key mark').length === 2)")
    assert page.js("$$('summary').forEach((summary) => summary.click()); overflow()") == 0


def test_the_page_of_explanations_names_each_row_and_shows_it_as_typed(browser, run, tickets):
    run("artree", "explain", "--data", tickets, "-m", "sentiment-votes", "-o", tickets.with_name("trees.html"))
    browser.open(tickets.with_name("trees.html"))
    places = browser.js("$$('figcaption').map((caption) => caption.innerText)")
    assert places == [f"tickets.jsonl, line {line}" for line in range(1, len(TICKETS) + 1)]
    browser.js("$$('summary').forEach((summary) => summary.click())")
    assert browser.js("$$('.typed').map((text) => text.innerText)") == [row["text"] for row in TICKETS]
    assert browser.js("$$('.typed').filter((text) => text.dir === 'rtl').map((text) => text.innerText)") == [
        f"{ARABIC} awful"
    ]


def test_each_text_of_the_map_is_on_the_screen_and_reached_by_keyboard(browser, tmp_path):
    texts = [f"{number} {MARKUP} " + "A long abstract. " * 30 * (number % 4) for number in range(8)]
    save_map(np.random.default_rng(0).normal(size=(8, 3)), texts, list("aabbccdd"), tmp_path / "map.html", 0)
    inside = "(box) => box.left >= 0 && box.top >= 0 && box.right <= innerWidth && box.bottom <= innerHeight"
    for screen in (PHONE, LAPTOP):
        browser.open(tmp_path / "map.html", screen)
        browser.press("Tab")
        for text in texts:
            assert browser.js("$('#reader p').innerText") == text
            assert browser.js(f"$$('#reader, #map button').map((part) => part.getBoundingClientRect()).every({inside})")
            browser.press("PageDown")
    assert browser.js("$('#reader').scrollHeight === $('#reader').clientHeight && !window.ran")
    browser.js("$$('#map button').sort((one, other) => one.offsetLeft - other.offsetLeft)[0].focus()")
    browser.press("ArrowRight")
    assert browser.js("document.activeElement.offsetLeft") > 0
    browser.press("Tab")
    assert browser.js("document.activeElement.id") == "reader"
