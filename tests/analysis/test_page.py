from urllib.parse import parse_qsl

import numpy as np
import pytest
from analysis.simulated import coco, detect, objects, records, save
from PIL import Image
from protocols.samples import MAKERS

import boresight

NAMES = "#classes td:first-child"


def test_the_demos_page_shows_what_the_json_says(browser, demo):
    report = boresight.report(demo / "gt.json", demo / "dt.json", images=demo / "images", crops=300)
    assert report.html == (demo / "report.html").read_text()
    browser.open(demo / "report.html")
    assert browser.texts("#metrics dd") == [f"{v:.3f}" for v in report.scores.metrics.values()]
    assert browser.texts("#errors button > b") == [f"+{v:.3f}" for v in report.errors.values()]
    best = report.best_f1
    assert browser.texts(".readout b") == [f"Best F1 {best['f1']:.3f} at {best['threshold']}"]
    top = report.confusions[0]
    assert browser.texts("#confusions td")[:3] == [
        top["truth"],
        top["predicted"],
        str(top["count"]),
    ]
    for kind, key in (("wrong", "false_positives"), ("missed", "false_negatives")):
        drawn = browser.texts(f".gallery .{kind}")
        assert len(drawn) == sum(image[key] for image in report.worst_images)
    assert browser.texts("#warnings") == []

    # The first curve's mean height is AP50. The chart runs from y = 234 up to y = 8.
    heights = browser.run("[...document.querySelector('polyline.series0').points].map(p => p.y)")
    assert np.mean((234 - np.array(heights)) / 226) == pytest.approx(
        report.scores["AP50"], abs=2e-3
    )


def test_a_phone_needs_no_sideways_scrolling(browser, demo):
    browser.open(demo / "report.html", width=400)
    assert browser.run("document.documentElement.scrollWidth") <= 400


def test_1203_classes_sort_filter_and_scroll(browser, tmp_path):
    random = np.random.default_rng(0)
    truth = objects(random, 1500, classes=1203)
    names = [f"class {i}" for i in range(1, 1204)]
    files = save(tmp_path, gt=coco(records(truth), names, 1500), dt=records(detect(random, truth)))
    report = boresight.report(*files, tmp_path / "page.html")
    assert len(report.html) < 3e6
    browser.open(tmp_path / "page.html")
    assert browser.run("document.querySelectorAll('*:not(option)').length") < 3000
    defined = [row["AP"] for row in report.scores.per_class.values() if row["AP"] is not None]
    for descending in (False, True):
        shown = [float(text) for text in browser.texts("#classes td:nth-child(3)")]
        assert shown == pytest.approx(sorted(defined, reverse=descending)[:100], abs=6e-4)
        browser.click("#classes th:nth-child(3) button")

    browser.click("#classes th button")
    browser.run("""(async () => {
      const scroller = document.querySelector('#classes .scroller');
      for (let i = 0; i < 200 && scroller.querySelectorAll('tr').length <= 1203; ++i) {
        scroller.scrollTop = scroller.scrollHeight;
        await new Promise(requestAnimationFrame);
      }
    })()""")
    assert browser.texts(NAMES) == names

    browser.type("[type=search]", "SS 120")
    assert browser.texts(NAMES) == [name for name in names if "ss 120" in name]
    browser.click("#classes tr[tabindex] td")
    (chosen,) = browser.texts("#classes .chosen td:first-child")
    assert browser.texts("#curves .scope") == [chosen]
    lost = [float(text) for text in browser.texts("#errors button > b")]
    assert lost == pytest.approx(list(report.errors_per_class[chosen].values()), abs=6e-4)


@pytest.mark.parametrize("link_images", [False, True])
@pytest.mark.heavy
def test_names_stay_text(browser, tmp_path, link_images):
    names = [
        "</script><script>window.broken = 1</script>",
        "<!--<script>",
        '"><b class=broken>',
        "__proto__",
        "constructor",
        "/* data */ &amp; \\u003c \u2028 \u732b",
    ]
    random = np.random.default_rng(0)
    columns = objects(random, 60, classes=len(names))
    truth = coco(records(columns), names, 60)
    file_name = '<i class=broken> #?%41"\u732b.png'
    for image in truth["images"]:
        image |= {"file_name": file_name, "site": names[image["id"] % len(names)]}
    Image.new("RGB", (640, 600)).save(tmp_path / file_name)
    found = records(detect(random, columns))
    found.append(found[0] | {"category_id": 99})
    files = save(tmp_path, **{"<u class=broken>": truth, "<s class=broken>": found})
    options = {"by": "site", "against": files[1], "link_images": link_images, "crops": 30}
    report = boresight.report(*files, tmp_path / "page.html", images=tmp_path, **options)
    browser.linked = tmp_path.as_uri()
    browser.open(tmp_path / "page.html")
    assert sorted(browser.texts(NAMES)) == sorted(names)
    assert browser.texts("h1") == ["<s class=broken>.json"]
    assert browser.texts("#worst figcaption b") == [file_name] * 12
    assert browser.texts("#warnings li") == report.warnings != []
    assert sorted(browser.texts("#slices td:first-child")) == sorted(names)
    for name in names:
        browser.click(NAMES, name)
        assert dict(parse_qsl(browser.address())) == {"class": name}
        assert {title.rsplit(" 0.", 1)[0] for title in browser.texts(".crop b")} == {name}
    browser.click(".crop")
    assert browser.texts("#viewer .note")[0].endswith(file_name)
    assert browser.texts("#unlinked") == []
    assert browser.run("[window.broken, document.querySelector('.broken')]") == [None, None]


@pytest.mark.parametrize("settings", [{}, {"class_agnostic": True}, {"area_ranges": "all=0:0"}])
def test_a_page_with_little_to_show_still_opens(browser, demo, tmp_path, settings):
    results = demo / "dt.json" if settings else save(tmp_path, dt=[])[0]
    boresight.report(demo / "gt.json", results, tmp_path / "page.html", **settings)
    browser.open(tmp_path / "page.html")
    (text,) = browser.texts("main")
    assert "AP50" in text
    assert "NaN" not in text
    assert "undefined" not in "".join(
        browser.texts(".charts, .tables, #worst, #metrics, #mistakes")
    )


@pytest.mark.parametrize("name", MAKERS)
def test_every_benchmark_has_a_page(browser, tmp_path, name):
    sample = MAKERS[name](np.random.default_rng(0), tmp_path)
    files = [tmp_path / file for file in (*sample.files, "page.html")]
    report = boresight.report(*files, **sample.cases[0][0])
    browser.open(tmp_path / "page.html")
    assert browser.texts("#metrics dt") == list(report.scores.metrics)
    assert sorted(browser.texts(NAMES)) == sorted(report.scores.per_class)
    assert bool(browser.texts("#curves polyline")) == (report.best_f1 is not None)
