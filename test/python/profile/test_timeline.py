import itertools
import json
import re
import shutil
import subprocess

import pytest
from relay import relay

import cake
from cake import timeline
from cake.timeline import Cta, Label, Lane, Launch, RoleTimes, Row, Span, Timeline

HOSTILE = "</script><script>document.title='broken'</script><!--"


@pytest.fixture(scope="module")
def predicted():
    estimate = cake.cost(relay, shape={"N": 2, "steps": 12}, timeline=True)
    return timeline.from_estimate(estimate.to_json())


def made_up(name, file=""):
    label = Label("copy", name, file, (1,))
    spans = [Span(label, 0, 2.0004), Span(label, 1, 3), Span(label, 2.0001, 4)]
    roles, ctas = [RoleTimes(name, [Row(label, 1)])], [Cta(name, 0, [Lane(name, spans, 4)])]
    return Timeline("measured", [Launch(name, roles, ctas)], [(name, name)], [name])


def page_data(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text())[1])


def test_predictions_are_shared_out_among_the_measured_rows(recorded, predicted):
    roles = recorded("fits").to_json(predicted)["launches"][0]["roles"]
    for role, line in zip(roles, (29, 16), strict=True):
        longest = max(role["rows"], key=lambda row: row["predicted_us"])
        assert longest["line"] == line
        assert longest["predicted_us"] == pytest.approx(longest["time_us"], rel=0.5)
    assert "predicted share" in recorded("fits").render(predicted)


def test_no_two_slices_of_a_thread_overlap(recorded, predicted, tmp_path):
    """Perfetto drops such a slice."""
    timelines = [predicted, recorded("fits").timeline, made_up("copies")]
    timeline.write_trace(tmp_path / "trace.json", timelines)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = [e["args"]["name"] for e in events if e["ph"] == "M"]
    assert names.count("copies") == 2 and {"idle", "slow"} < set(names)
    assert {name.partition(":")[0] for name in names if ":" in name} == {"predicted", "measured"}
    for _, own in itertools.groupby((e for e in events if e["ph"] == "X"), lambda e: e["tid"]):
        for first, second in itertools.pairwise(own):
            assert round(1e3 * (first["ts"] + first["dur"])) <= round(1e3 * second["ts"])


def test_the_page_holds_all_that_it_shows(recorded, predicted, tmp_path):
    timeline.write_html(page := tmp_path / "page.html", [predicted, recorded("fits").timeline])
    assert not re.search(r"\b(src|href)=|https?:|url\(", page.read_text())
    data = page_data(page)
    assert [view["origin"] for view in data["launches"][0]["views"]] == ["predicted", "measured"]
    assert "ring.wait().release()" in next(iter(data["sources"].values()))[28]


def test_names_stay_text_and_only_code_is_quoted(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("not for the page\n")
    timeline.write_html(page := tmp_path / "page.html", [made_up(HOSTILE, str(secret))], HOSTILE)
    assert page.read_text().count("<script") == 2 and "not for the page" not in page.read_text()
    assert page_data(page)["notes"] == [HOSTILE]


def test_an_unwritable_file_is_a_clear_error(tmp_path):
    with pytest.raises(cake.UsageError, match="cannot write"):
        timeline.write([made_up("a")], "", tmp_path / "missing/trace.json", None)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_draws_the_page(recorded, predicted, tmp_path):
    timeline.write_html(page := tmp_path / "page.html", [predicted, recorded("fits").timeline])
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr", "--dump-dom"]
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}", f"{page.as_uri()}#steps"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Uncaught" not in done.stderr
    shown = done.stdout.partition("<script")[0]
    assert "wait ring.full</td>" in shown and ">predicted</th>" in shown
    assert re.search(r'<canvas[^>]* height="\d{3}"', shown)
