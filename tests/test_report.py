"""The HTML report, as Chromium lays it out."""

import copy
import html
import json
import math
import random
import re
import shutil
import subprocess

import pytest
from conftest import BUILD, PROGRAMS

WIDTHS = (320, 700, 1200)
MARKUP = "</title></pre></svg><script>alert(1)</script><img src=x onerror=alert(2)> \"'&amp;%s é (<b>)"
QUESTION = (
    "--model=llama-3.1-8b",
    "--input-len=500",
    "--output-len=100",
    "--num-prompts=400",
    "--request-rate=20",
)
# Label, dollars an hour, milliseconds and whether it meets the objectives.
FLEETS = [
    ("cheap but late", 1, 1500, False),
    ("pick", 2, 800, True),
    ("dearer and slower", 3, 900, True),
    ("middle", 4, 400, True),
    ("as fast but dearer", 5, 400, True),
    ("fastest (tp 2)", 9, 200, True),
    ("far too dear", 90, 300, True),
]


def chromium(folder, *arguments):
    program = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    command = [program, "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout


def write_report(plan, folder):
    (folder / "plan.json").write_text(json.dumps(plan))
    subprocess.run(
        [BUILD / "tests" / "write_report", folder / "plan.json", folder / "stored.html"],
        check=True,
        timeout=60,
    )
    return (folder / "stored.html").read_text()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def plan(warptime, folder):
    api = ("--api-usd-per-million-input=0.1", "--api-usd-per-million-output=0.3")
    goal = (
        "--gpu=l40s,a100-sxm-80gb,h100-sxm",
        "--slo=ttft:p99:1000",
        "--slo=tpot:p90:30",
        "--growth=1.5",
        "--spare=1",
    )
    return json.loads(
        warptime("plan", *QUESTION, *goal, *api, "--json=-", "--report", folder / "real.html").stdout
    )


def with_known_fleets(plan):
    late = {"label": "cheap but late", "usd_per_hour": 1, "meets_slo": True, "slos": [{"bound_ms": 1500}]}
    plan = plan | {"recommended": 1, "tried": [late], "slos": plan["slos"][:1]}
    plan["candidates"] = [
        plan["candidates"][0]
        | {"label": label, "usd_per_hour": usd, "meets_slo": meets, "slos": [{"bound_ms": ms}]}
        for label, usd, ms, meets in FLEETS
    ]
    for fleet, most in zip(plan["candidates"], (4, 6, 5, 4, 4, 4, 4), strict=True):
        fleet |= {"gpus": 4, "gpus_range": [3, most], "slo_at_risk": fleet["label"] == "middle"}
    return plan


def with_markup(value):
    """In place of every string but those that choose what is shown."""
    if isinstance(value, dict):
        kept = ("kind", "cheapest", "rank_by", "metric", "statistic")
        return {key: item if key in kept else with_markup(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_markup(item) for item in value]
    return MARKUP if isinstance(value, str) else value


def with_pools_confirmed(plan):
    plan = copy.deepcopy(plan)
    slos = [{"estimated_ms": 123, "measured_ms": 456}] * 2
    plan["candidates"][plan["recommended"]]["confirmation"] = {"status": "passed", "slos": slos}
    pool = {"gpu": "l4", "replicas": 2, "launch": "vllm serve m"}
    shares = [{"prompt_tokens": [257, 512], "share": 0.5}]
    plan["candidates"][plan["recommended"]]["pools"] = [
        pool | {"role": "prefill"},
        pool | {"role": "serve", "requests": shares},
    ]
    return plan


@pytest.fixture(scope="module")
def pages(warptime, plan, folder):
    """What the browser made of each report, at each width."""

    def planned(name, *options, status=0):
        warptime("plan", *QUESTION, *options, "--report", folder / name, status=status)
        return (folder / name).read_text()

    # A minute at 2 requests a second, and one at 8.
    times = [i / 2 for i in range(120)] + [60 + (i + 1) / 8 for i in range(480)]
    rows = "".join(f"{at_s},500,100\n" for at_s in times)
    (folder / "trace.csv").write_text(f"arrived_at,num_prefill_tokens,num_decode_tokens\n{rows}")
    traced = ("--trace", folder / "trace.csv", "--gpu=h100-sxm", "--slo=ttft:p90:1000", "--growth=2")
    warptime("plan", QUESTION[0], *traced, "--report", folder / "traced.html")
    reports = {
        "traced": (folder / "traced.html").read_text(),
        "real": (folder / "real.html").read_text(),
        "owned": planned("owned.html", "--gpu=h100-sxm", "--slo=ttft:p99:1000", "--rank-by=buy"),
        "infeasible": planned("none.html", "--gpu=h100-sxm", "--slo=ttft:p99:1", status=3),
        "known": write_report(with_known_fleets(plan), folder),
        "markup": write_report(with_markup(plan), folder),
        "confirmed": write_report(with_pools_confirmed(plan), folder),
    }
    frames = "".join(
        f'<iframe width="{width}" height="800" srcdoc="{html.escape(report)}"></iframe>'
        for report in reports.values()
        for width in WIDTHS
    )
    script = (PROGRAMS / "inspect_report.js").read_text()
    (folder / "frames.html").write_text(f'<meta charset="utf-8"><script>{script}</script><body>{frames}')
    dump = chromium(folder, "--dump-dom", (folder / "frames.html").as_uri())
    seen = iter(json.loads(html.unescape(re.search(r"<body>(.*)</body>", dump, re.S)[1])))
    return {name: {width: next(seen) for width in WIDTHS} for name in reports}


def number_in(text):
    digits, suffix = re.search(r"([\d,]*\.?\d+)([kMB]?)", text).groups()
    return float(digits.replace(",", "")) * {"": 1, "k": 1e3, "M": 1e6, "B": 1e9}[suffix]


def read_off(figure, dot):
    """A dot's values, from its place on the screen between the axes' labels."""

    def along(name, side):
        ticks = [(number_in(text), place[side]) for axis, text, place in figure["ticks"] if axis == name]
        (low, start), (high, end) = ticks[0], ticks[-1]
        part = (dot[2][side] - start) / (end - start)
        even = math.isclose(ticks[1][0] - low, high - ticks[-2][0])
        return low + (high - low) * part if even else low * (high / low) ** part

    return along("x", 0), along("y", 1)


def test_the_recommendation_is_the_plans(pages, plan):
    text, chosen = pages["real"][1200]["text"], plan["candidates"][plan["recommended"]]
    assert f"Rent {chosen['cost']['rent']['gpus']} NVIDIA" in text["recommendation"]
    assert f"For your engineers: {chosen['label']}" in text["recommendation"]
    assert number_in(text["monthly"]) == pytest.approx(730 * chosen["usd_per_hour"], abs=0.5)
    assert number_in(text["per-token"]) == pytest.approx(chosen["usd_per_million_output_tokens"], rel=0.01)
    assert number_in(text["gpus"]) == chosen["gpus"]
    assert f"{chosen['gpus_needed']} needed at 90% confidence" in text["gpus"]
    assert f"best guess is {chosen['best_guess']['gpus']} GPU" in text["confidence"]
    guess_usd = 730 * chosen["best_guess"]["usd_per_hour"]
    assert number_in(text["confidence"].split("$")[1]) == pytest.approx(guess_usd, abs=0.5)
    assert "99% of answers start within 1\xa0s and 90% of answers take" in text["recommendation"]
    gpus, usd, hours = map(
        number_in, re.search(r"(\d+) GPUs at (\S+) an hour, for (\d+)", text["monthly"]).groups()
    )
    assert gpus * usd * hours == pytest.approx(number_in(text["monthly"]), rel=0.005)
    assert "a steady 20 requests/s" in text["over-time"]
    assert "not confirmed" in text["status"]
    assert all(line in text["launch"] for line in chosen["launch"].splitlines())
    assert all(item["source"] in text["assumptions"] for item in chosen["cost"]["assumptions"])
    assert all(
        words[1:] in text["caveats"] for words in chosen["caveats"] + chosen["unchecked"] + plan["warnings"]
    )


def test_every_chart_is_there(pages):
    figures = pages["real"][1200]["figures"]
    assert set(figures) == {"front-0", "front-1", "latency-0", "latency-1", "token-cost", "spending"}
    assert figures["spending"]["lines"] >= 3


@pytest.mark.parametrize("width", WIDTHS)
def test_dots_are_where_the_axes_say(pages, plan, width):
    curve = plan["candidates"][plan["recommended"]]["curve"]
    for name, value in (
        ("token-cost", lambda point: point["usd_per_million_output_tokens"]),
        ("latency-0", lambda point: point["p99_ttft_ms"]),
    ):
        figure = pages["real"][width]["figures"][name]
        drawn = sorted(read_off(figure, dot) for dot in figure["dots"])
        assert drawn == [pytest.approx((point["request_rate"], value(point)), rel=0.02) for point in curve]


def test_a_traces_load_is_drawn_over_time(pages, folder):
    page = pages["traced"][1200]
    assert "The mean is 4.99 requests/s" in page["text"]["over-time"]
    top = max(number_in(text) for axis, text, _ in page["figures"]["arrivals"]["ticks"] if axis == "y")
    lines = re.findall(r'points="([^"]* )"', (folder / "traced.html").read_text())[:3]
    today, planned, peak = (
        [top * (1 - float(y) / 100) for y in re.findall(r",(\S+)", line)] for line in lines
    )
    assert (today[0], today[-1], planned[-1], *peak) == pytest.approx((2, 8, 16, 8, 8), rel=0.06)


def test_a_purchase_says_how_many_gpus_it_pays_for(pages):
    assert "Buy 1 x h100-sxm\n8 GPUs are paid for" in pages["traced"][1200]["text"]["ways"]


def test_the_pareto_front(pages):
    figure = pages["known"][1200]["figures"]["front-0"]
    names = {style: [] for style, _, _ in figure["dots"]}
    for dot in figure["dots"]:
        name = dot[1].splitlines()[0]
        names[dot[0]].append(name)
        assert [read_off(figure, dot)] == [
            pytest.approx((ms, usd), rel=0.01) for label, usd, ms, _ in FLEETS if label == name
        ]
    assert names == {
        "misses": ["cheap but late"],
        "meets": ["as fast but dearer", "dearer and slower"],
        "front": ["fastest (tp 2)", "middle", "pick"],
        "chosen": ["pick"],
    }
    assert "to show: 1 more" in pages["known"][1200]["text"]["front"]
    assert sorted(figure["labels"]) == ["fastest", "middle", "pick"]


def test_a_fleet_with_no_margin_is_offered_a_safe_one(pages):
    text = pages["known"][1200]["text"]
    assert "as fast but dearer holds" in text["risk"]


@pytest.mark.parametrize("width", WIDTHS)
def test_all_is_legible(pages, width):
    for name, page in ((name, widths[width]) for name, widths in pages.items()):
        assert page["overflow_px"] <= 0, name
        for figure_name, figure in page["figures"].items():
            assert (figure["cut_off"], figure["overlapping"]) == (0, 0), (name, figure_name)
            assert figure["smallest_text_px"] >= 11


def test_names_stay_text_and_nothing_is_fetched(pages):
    real, marked = pages["real"][1200], pages["markup"][1200]
    assert set(marked["tags"]) <= {"span", *real["tags"]}
    assert set(marked["attributes"]) <= set(real["attributes"])
    assert MARKUP in marked["title"]
    assert all(
        MARKUP in marked["text"][part] for part in ("recommendation", "launch", "candidates", "assumptions")
    )
    assert not {"script", "img", "link", "iframe", "object", "image", "use"} & set(real["tags"])
    assert all(link[0] == "#" and link[1:] in real["text"] for link in real["links"])


def test_other_outcomes(pages):
    owned, infeasible, confirmed = (
        pages[name][1200]["text"] for name in ("owned", "infeasible", "confirmed")
    )
    assert "Buy 8 NVIDIA H100 80GB HBM3 GPUs, for $" in owned["recommendation"]
    assert "Renting is cheapest if" in owned["ownership"] or "Buying is cheapest if" in owned["ownership"]
    assert "is assumed for its servers" in owned["caveats"]
    assert "No fleet meets" in infeasible["recommendation"]
    assert "came closest" in infeasible["status"]
    assert "h100-sxm" in infeasible["rejected"]
    assert confirmed["status"].startswith("Confirmed")
    assert "456 ms" in confirmed["objectives"]
    assert "2 of these on l4, to prefill" in confirmed["launch"]
    assert "on l4, and send them 50% of the prompts of 257 to 512 tokens" in confirmed["launch"]


def test_it_prints_on_a_few_pages(plan, folder):
    chromium(folder, f"--print-to-pdf={folder / 'real.pdf'}", (folder / "real.html").as_uri())
    assert 2 <= len(re.findall(rb"/Type /Page\b", (folder / "real.pdf").read_bytes())) <= 7


def test_missing_and_extreme_figures_draw_no_nonsense(plan, tmp_path):
    draw = random.Random(1)

    def damaged(value):
        if draw.random() < 0.03:
            return draw.choice([None, "inf", 0, 1e-300, 1e300, [], {}])
        if isinstance(value, dict):
            return {key: damaged(item) for key, item in value.items()}
        return [damaged(item) for item in value] if isinstance(value, list) else value

    for _ in range(60):
        report = write_report({key: damaged(item) for key, item in plan.items()}, tmp_path)
        assert report.endswith("</html>\n")
        assert not re.search(r'\bnan\b|\b(points|c?[xy]\d?)="[^"]*inf', report)


def test_cost_reads_the_plan(warptime, plan, tmp_path):
    path = tmp_path / "plan.json"
    path.write_text(json.dumps(plan))
    for index, options in ((plan["recommended"], []), (1, ["--candidate=2"])):
        result = json.loads(warptime("cost", path, *options, "--json=-").stdout)
        for way in ("rent", "buy", "api"):
            assert result[way] == pytest.approx(plan["candidates"][index]["cost"][way])
    path.write_text(json.dumps(plan | {"workload": {"request_rate": "inf"}}))
    assert "always that busy" in warptime("cost", path).stderr
    assert "candidates" in warptime("cost", path, "--candidate=999", status=2).stderr
    path.write_text(json.dumps(plan | {"candidates": []}))
    assert "meets the SLO" in warptime("cost", path, status=3).stderr
