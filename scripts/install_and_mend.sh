#!/usr/bin/env bash
# Install the last commit from a wheel and from a git URL, each outside the checkout, and run mend and export.
set -euo pipefail

checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
url="git+file://localhost$checkout@$(git -C "$checkout" rev-parse HEAD)"
model=${1:-HuggingFaceTB/SmolLM2-135M-Instruct}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

install_and_mend() {
    local name=$1 requirement=$2
    python3 -m venv "$name"
    "$name/bin/pip" install --quiet --no-compile --constraint "$checkout/constraints.txt" "$requirement"
    "$name/bin/selfmend" mend "$model" --brief --limit 4 --train-tokens 1500 --max-tokens 24 --out "$name-run"
    "$name/bin/selfmend" export "$name-run" --format merged --check 4 --out "$name-merged"
    test -s "$name-merged/model.safetensors"
    rm -rf "$name"
    echo "Installed from $name, selfmend ran mend and export."
}

python3 -m venv builder
builder/bin/pip wheel --quiet --no-deps --wheel-dir dist "$url"
install_and_mend wheel "$(echo dist/*.whl)[local]"
install_and_mend git "selfmend[local] @ $url"
