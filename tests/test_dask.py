"""A real scheduler and worker processes, on loopback."""

import os
import pickle
import signal
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin
from graphs import contents, load_films
from neo4j_server import free_port
from sites import sessions_of, site_of

import graphrec
from graphrec import sample
from graphrec.compute import blocks
from graphrec.routes import ROUTES, basket, embeddings, hierarchy, links, popularity, repeats, sequence, text
from graphrec.routes.content import Content
from graphrec.routes.past import Past


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def g():
    """Large enough that each kind of work has several blocks."""
    with graphrec.open() as g:
        ratings = sample.ratings(1100)
        load_films(g, users=1).load_ratings(ratings)
        events = ratings.assign(
            session=ratings.index // 6, page="/" + ratings["item"].str[-1] + "/" + ratings["item"]
        )
        g.load_events(events[["session", "page"]])
        yield g


class Killer(SchedulerPlugin):
    """Counts finished blocks, and kills the worker that finishes the first once it is armed."""

    name = "killer"

    def __init__(self):
        self.blocks, self.pids = 0, {}

    def transition(self, key, start, finish, *args, worker=None, **kwargs):
        if finish == "memory" and not str(key).startswith("_Work"):
            self.blocks += 1
            if worker in self.pids:
                os.kill(self.pids[worker], signal.SIGKILL)
                self.pids = {}


@pytest.fixture(scope="module")
def killer(client):
    client.cluster.scheduler.add_plugin(plugin := Killer())
    return plugin


@pytest.mark.parametrize("model", ["default", "htcf", "two-layer"])
def test_a_cluster_builds_the_same_graph_though_a_worker_dies(g, client, killer, model, monkeypatch):
    monkeypatch.setattr("graphrec.models.htcf.edges._ALL_PAIRS_UP_TO", 0)
    monkeypatch.setattr("graphrec.compute.blocks.ENTRIES_PER_PART", 100_000)
    g.build(model)
    expected = contents(g)
    client.wait_for_workers(2)
    killer.pids = client.run(os.getpid) if model == "default" else {}
    before = killer.blocks
    g.build(model, scheduler=client.scheduler.address)
    assert killer.blocks > before
    assert not killer.pids
    assert contents(g) == expected


def test_a_worker_is_sent_only_what_its_part_reads(client, monkeypatch):
    random, sent, submit = np.random.default_rng(0), [], Client.submit
    visits = sessions_of(random.integers(1000, size=(30_000, 2)).tolist())
    visits, ones = replace(visits, referrers=np.roll(visits.items, 1)), np.ones(60_000, np.float32)
    site = site_of(1000)
    site.titles = [f"word{k % 50} and word{k % 7}" for k in range(1000)]

    def learned(route):
        content = Content(site, dimensions=4)
        past = Past(content, visits, ones, ones, ones > 0, 0 * ones, np.bincount(visits.items), ordered=True)
        return pickle.dumps(content.keywords if route is text else route.learn(past))

    monkeypatch.setattr(embeddings, "_STEPS_PER_ROUND", 2)
    monkeypatch.setattr(embeddings, "_MOST_STEPS", 24)
    monkeypatch.setattr(embeddings, "_ITEMS_FOR_CHAINS", 1000)
    monkeypatch.setattr(
        Client, "submit", lambda own, *given, **more: sent.append(given) or submit(own, *given, **more)
    )
    # The orders are the co-occurrences of other groups, and the hierarchy is read from the graph as it is.
    for route in (each for each in ROUTES if each not in (basket, hierarchy)):
        entries = {sequence: 40_000, text: 1000, popularity: 8000, repeats: 8000, links: 8000}.get(
            route, 4000
        )
        monkeypatch.setattr(blocks, "ENTRIES_PER_PART", entries)
        expected, before = learned(route), len(sent)
        with blocks.cluster(client.scheduler.address):
            assert learned(route) == expected, route
        assert len(sent) > before + 10, route
    assert max(len(pickle.dumps(given)) for given in sent) < len(pickle.dumps(visits)) / 10


def test_tuning_and_batches_run_on_a_cluster(g, client, killer):
    g.build()
    for verb in (
        lambda **where: g.recommend_many(**where),
        lambda **where: g.tune("ratings", "htcf", k=[5, 9], alpha=0.3, lambda_=0.2, **where).trials,
    ):
        before = killer.blocks
        pd.testing.assert_frame_equal(verb(scheduler=client.scheduler.address), verb())
        assert killer.blocks > before


def test_an_absent_scheduler_is_a_clear_error(g):
    with pytest.raises(graphrec.GraphrecError, match="Cannot reach a Dask scheduler"):
        g.build(scheduler=f"tcp://127.0.0.1:{free_port()}")


def test_a_scheduler_with_no_workers_says_so(g, monkeypatch):
    monkeypatch.setattr("graphrec.compute.blocks._PATIENCE_SECONDS", 2)
    options = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", **options) as idle,
        pytest.raises(graphrec.GraphrecError, match="no workers"),
    ):
        g.build(scheduler=idle.scheduler_address)
