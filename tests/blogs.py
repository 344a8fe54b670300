"""A generated blog in two languages, built by real Hugo and served by real nginx on loopback."""

import random
import shutil
import socket
import subprocess
from contextlib import contextmanager

from conftest import missing
from neo4j_server import free_port
from serving import eventually

SUBJECTS = {
    "bread": "flour yeast dough oven crust knead loaf rye starter crumb",
    "bikes": "chain saddle pedal brake spoke tyre gear frame helmet crank",
    "stars": "telescope nebula orbit comet planet eyepiece galaxy eclipse lunar mirror",
    "roses": "prune petal thorn mulch bloom graft compost aphid trellis bud",
}
_FILLER = "the a of and to in it is that we this for with on as was but".split()  # noqa: SIM905
_BASE = """<!doctype html><html lang="{{ .Site.Language.Lang }}"><head><meta charset="utf-8">
<title>{{ if not .IsHome }}{{ .Title }} | {{ end }}Field Notes</title><link rel="canonical" href="{{ .Permalink }}">
{{ if .Params.noindex }}<meta name="robots" content="noindex">{{ end }}</head><body>
<div class="top"><a href="{{ "" | relLangURL }}">Home</a> <a href="{{ "tags/" | relLangURL }}">Tags</a></div>
{{ block "main" . }}{{ end }}
<div class="side"><h3>Latest</h3><ul>{{ range first 3 .Site.RegularPages }}
<li><a href="{{ .RelPermalink }}">{{ .Title }}</a></li>{{ end }}</ul><p>Written at the kitchen table.</p></div></body></html>"""
_FILES = {
    "config.toml": """baseURL = "https://blog.example/"
paginate = 5
[permalinks]
posts = "/:year/:month/:slug/"
[languages.en]
weight = 1
[languages.fr]
weight = 2""",
    "layouts/_default/baseof.html": _BASE,
    "layouts/_default/single.html": """{{ define "main" }}<h1>{{ .Title }}</h1>{{ .Content }}
{{ with .PrevInSection }}<div><a href="{{ .RelPermalink }}">{{ .Title }}</a></div>{{ end }}
{{ with .NextInSection }}<div><a href="{{ .RelPermalink }}">{{ .Title }}</a></div>{{ end }}
<div>{{ range .Translations }}<a href="{{ .RelPermalink }}">{{ .Lang }}</a>{{ end }}</div>{{ end }}""",
    "layouts/_default/list.html": """{{ define "main" }}<h1>{{ .Title }}</h1>{{ range .Paginator.Pages }}
<h2><a href="{{ .RelPermalink }}">{{ .Title }}</a></h2><p>{{ .Summary | plainify }}</p>{{ end }}{{ end }}""",
    "layouts/404.html": '{{ define "main" }}<h1>Lost</h1>{{ end }}',
    "content/privacy.md": "---\ntitle: Privacy\n---\nWe keep no flour and no telescope.",
    "content/secret-plan.md": "---\ntitle: Secret plan\nnoindex: true\n---\nflour yeast dough oven",
    "content/drafts/secret-loaf.md": "---\ntitle: Secret loaf\n---\nflour yeast dough oven",
    "static/robots.txt": "User-agent: *\nDisallow: /drafts/\n",
}


class Blog:
    """Posts take the subjects in turn, so that the next by date is never on the same one."""

    def __init__(self, folder, posts=32):
        if not (shutil.which("hugo") and shutil.which("nginx")):
            missing("The tests of a real site need hugo and nginx")
        self.source, self.public = folder / "source", folder / "public"
        for name, text in _FILES.items():
            self.write(name, text)
        for k in range(posts):
            self.post(k)
            self.post(k, language="fr")

    def write(self, name, text):
        (self.source / name).parent.mkdir(parents=True, exist_ok=True)
        (self.source / name).write_text(text)

    def post(self, k, slug=None, more="", language="en"):
        chance, subject = random.Random(k), [*SUBJECTS][k % len(SUBJECTS)]
        words = chance.choices(SUBJECTS[subject].split() + _FILLER * 2, k=150)
        head = f"title: Note {k} {language}\nslug: {slug or f'{subject}-{k}'}\ndate: {self.month(k, '-')}-{k % 8 + 10}"
        self.write(
            f"content/posts/{k}.{language}.md",
            f"---\n{head}\ntags: [{subject}]\n{more}\n---\n{' '.join(words)}",
        )

    @staticmethod
    def month(k, mark="/"):
        return f"2024{mark}{k // 8 + 1:02}"

    def url(self, k):
        return f"/{self.month(k)}/{[*SUBJECTS][k % len(SUBJECTS)]}-{k}/"

    def built(self):
        shutil.rmtree(self.public, ignore_errors=True)
        subprocess.run(["hugo", "--quiet", "-s", self.source, "-d", self.public], check=True)
        return self.public

    @contextmanager
    def served(self):
        """Yields its address. The log is `access.log` beside the site."""
        home, port = self.public.parent, free_port()
        paths = (f"{each}_temp_path {home};" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (home / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {home}/nginx.pid; events {{}} http {{ {' '.join(paths)} "
            f"access_log {home}/access.log; server {{ listen 127.0.0.1:{port}; root {self.public}; "
            f"location = {self.url(3)} {{ if (-f {home}/barred) {{ return 403; }} }} }} }}"
        )

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        with subprocess.Popen(["nginx", "-e", home / "error.log", "-c", home / "nginx.conf"]) as nginx:
            try:
                eventually(listening)
                yield f"http://127.0.0.1:{port}"
            finally:
                nginx.terminate()
