"""Load a web server's logs, and its HTML if you have it, and build. Safe to run from cron on the same files.

python loaders/access_logs.py /var/log/nginx/access.log* --site /var/www/html --db site.graph
"""

import argparse
import sys

from command import arguments, finish, run

import graphrec


def main(given: argparse.Namespace) -> None:
    options = {name: getattr(given, name) for name in ("host", "format", "proxy", "keep_query", "exclude")}
    with graphrec.open(given.db) as graph:
        if given.site:
            graph.load_logs(given.logs, dry_run=True, **options)
            print(graph.load_site(given.site, host=given.host))
        print(graph.load_logs(given.logs, **options))
        finish(graph, given)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("logs", nargs="+", help="access logs, compressed or not")
    parser.add_argument("--site", help="the folder of the site's HTML, or its sitemap")
    parser.add_argument("--host", help="the site's own host name")
    parser.add_argument("--log-format", dest="format", help="an Apache or nginx format string")
    parser.add_argument(
        "--proxy", action=argparse.BooleanOptionalAction, help="clients are in X-Forwarded-For"
    )
    parser.add_argument(
        "--keep-query", action="append", default=[], help="a query key that tells pages apart"
    )
    parser.add_argument(
        "--exclude", action="append", default=[], help="pages to keep private, such as '/admin/*'"
    )
    sys.exit(run(main, parser))
