"""A generated Combined log of any length: long tails of pages and visitors, with assets, crawlers and errors."""

import numpy as np
import pandas as pd

_ASSETS = ("/static/site.css", "/static/app.js?v=3", "/favicon.ico")


def write_log(path, lines, seed):
    random, visits, pages = np.random.default_rng(seed), lines // 10, max(lines // 100, 50)
    visit = np.sort(random.integers(visits, size=lines))
    times = 1.75e9 + visit * 6 + pd.Series(random.exponential(20, lines)).groupby(visit).cumsum().to_numpy()
    person = (random.pareto(0.6, visits) * visits / 20).astype(int) % visits
    home = (random.pareto(1, visits) * pages / 30).astype(int)
    page = (home[visit] + random.geometric(0.15, lines)) % pages
    urls = np.array([f"/section-{k // 40}/article-{k}" for k in range(pages)], object)
    kind = random.random(lines)
    targets = np.where(kind < 0.4, urls[page], np.array(_ASSETS, object)[page % 3])
    targets = np.where(kind > 0.8, urls[page] + "/photo.jpg", targets)
    agents = [
        f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/{k}.0.0.0 Safari/537.36"
        for k in range(100, 145)
    ]
    agents += ["Mozilla/5.0 (compatible; Examplebot/2.1)"] * 5
    stamps = pd.to_datetime(times, unit="s").strftime("%d/%b/%Y:%H:%M:%S +0000").tolist()
    statuses = random.choice([200, 304, 301, 404], lines, p=[0.88, 0.09, 0.02, 0.01])
    with path.open("w") as file:
        for k in np.argsort(times).tolist():
            who = int(person[visit[k]])
            file.write(
                f'10.{who >> 16}.{who >> 8 & 255}.{who & 255} - - [{stamps[k]}] "GET {targets[k]} HTTP/1.1" '
                f'{statuses[k]} {2000 + page[k]} "https://example.com{urls[page[k - 1]]}" "{agents[who % 50]}"\n'
            )
