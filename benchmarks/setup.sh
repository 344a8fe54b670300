#!/usr/bin/env bash
# Installs the peers, each group in an environment of its own, since LensKit and RecTools bring PyTorch.
# LensKit needs Python 3.12.5 or later, and myFM has wheels up to 3.11. With pyenv, both are found.
# SANSA compiles against SuiteSparse: apt-get install libsuitesparse-dev.
set -euo pipefail
export SUITESPARSE_INCLUDE_DIR="${SUITESPARSE_INCLUDE_DIR:-/usr/include/suitesparse}"
peers="${GRAPHREC_PEERS:-$HOME/.cache/graphrec-peers}"

install() {
    local name=$1 version=$2
    shift 2
    [ -d "$peers/$name" ] || PYENV_VERSION=$version "python$version" -m venv "$peers/$name"
    "$peers/$name/bin/python" -m pip install --quiet "$@"
}

install classic 3.12 implicit==0.7.3 similaripy==0.7.0 scikit-surprise==1.1.5 apachelogs==0.6.1 "neo4j>=6,<7" pandas pyarrow \
    scikit-learn sansa "scikit-sparse<0.5"
install lenskit 3.13 lenskit==2026.4.0
install learned 3.11 myfm==0.3.6 "rectools[torch]==0.19.0" "setuptools<80" "pyarrow<21"
for program in goaccess wrk; do
    command -v "$program" >/dev/null || echo "Also install $program, as in: apt-get install $program"
done
