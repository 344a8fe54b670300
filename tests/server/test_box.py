"""The routes for visitors' browsers, and the counting of their clicks."""

import numpy as np
import pytest
from graphs import BROWSER, ids, load_shop
from serving import TOKEN, serving

import graphrec
from graphrec.server import box, clicks
from graphrec.server.journal import Journal

VISITOR = {"Origin": "https://shop.example", "User-Agent": BROWSER, "Authorization": ""}


def test_the_box_is_safe_for_visitors_and_counts_each_list_once(tmp_path):
    with graphrec.open(path := tmp_path / "g.graph") as g:
        load_shop(g, 40).build()
        own, control = ids(g.recommend(basket="MEA-01", n=5)), ids(g.trending(5, deny="MEA-01"))
    arguments = path, "--box-origin", "HTTPS://shop.example:443/", "--control", "0.5"
    asked = {"kind": "together", "items": ["MEA-01"], "placement": "product page"}
    with serving(*arguments, GRAPHREC_TOKEN=TOKEN) as http:

        def post(route, body, **headers):
            return http.post(f"/box/{route}", json=body, headers=VISITOR | headers)

        answers = [post("list", asked).json() for _ in range(40)]
        lists = [[row["id"] for row in each["results"]] for each in answers]
        assert {tuple(each) for each in lists} == {tuple(own), tuple(control)}
        assert answers[0]["results"][0].keys() == {"id", "title", "url"}
        ticket = answers[lists.index(own)]["ticket"]
        assert [post("click", {"ticket": each}).status_code for each in (ticket, ticket, f"x{ticket}")] == [
            204,
            204,
            400,
        ]
        assert post("list", asked, **{"User-Agent": "Googlebot/2.1"}).json()["ticket"] is None

        assert post("list", asked | {"items": ["nothing"]}).json().items() >= {
            ("ticket", None),
            ("known", False),
        }

        assert post("list", asked | {"user": "c1"}).status_code == 400
        assert post("list", asked, Origin="https://other.example").status_code == 403
        private = http.get("/recommend?user=c1", headers=VISITOR)
        assert (private.status_code, "access-control-allow-origin" in private.headers) == (401, False)
        statuses = (post("click", {"ticket": ""}) for _ in range(2 * box.REQUESTS_PER_MINUTE + 1))
        limited = next(each for each in statuses if each.status_code == 429)
        assert limited.headers["access-control-allow-origin"] == VISITOR["Origin"]
    with serving(*arguments, GRAPHREC_TOKEN=TOKEN) as http:
        [counts] = http.get("/status").json()["placements"]
    assert [counts[each] for each in ("placement", "shown", "clicked", "clicks")] == [
        "product page",
        lists.count(own),
        1,
        2,
    ]
    assert (counts["control"]["shown"], counts["lift"]) == (lists.count(control), None)
    assert counts["verdict"].startswith("Too little data")


@pytest.mark.parametrize(
    ("visitors", "share", "true_lift"), [(1000, 0.5, 0), (3000, 0.1, 0.3), (20_000, 0.05, 1)]
)
def test_the_interval_covers_the_true_lift_about_95_times_in_100(visitors, share, true_lift):
    """Simulated visitors differ in how much they click and in how many lists they see."""
    random, covered = np.random.default_rng(0), []
    for _ in range(1000):
        rates = np.repeat(random.uniform(0, 0.1, visitors), random.geometric(0.4, visitors))
        control = random.random(len(rates)) < share
        clicked = random.random(len(rates)) < rates * np.where(control, 1, 1 + true_lift)
        if found := clicks.lift(
            (~control).sum(), clicked[~control].sum(), control.sum(), clicked[control].sum()
        ):
            covered.append(found[1] <= true_lift <= found[2])
    print(f"{np.mean(covered):.3f} of {len(covered)}")
    assert len(covered) > 990
    assert 0.93 < np.mean(covered) < 0.97


def test_a_report_says_who_won_and_bounds_its_placements(tmp_path):
    counter = clicks.Clicks(Journal(tmp_path / "journal"))
    for is_control, clicked in ((False, 200), (True, 100)):
        for k in range(1000):
            counter.count(clicks.Arm("home", 0.5, is_control), 4e9, "shown", *["clicked"] * (k < clicked))
    assert counter.report()[0]["verdict"].startswith(
        "Better than trending: +100%, and between +60% and +150%"
    )
    assert len({counter.admitted(str(k)) for k in range(999)}) == clicks.MOST_PLACEMENTS + 1
