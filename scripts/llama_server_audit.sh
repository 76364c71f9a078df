#!/usr/bin/env bash
# Serve a GGUF file with llama-server, audit it for the blind spot and under challenge, and stop the server.
# Needs llama-server, selfmend and python3 on PATH. Arguments after OUT go to llama-server.
set -euo pipefail

if [[ ! -f ${1:-} ]]; then
    echo "Usage: $0 MODEL.gguf [LIMIT [OUT [llama-server options...]]]" >&2
    exit 2
fi
for program in llama-server selfmend python3; do
    command -v "$program" >/dev/null || { echo "$program is not on PATH." >&2; exit 2; }
done

gguf=$1
name=$(basename "$gguf" .gguf)
limit=${2:-20}
# The port is part of the model's identity, so a second run cannot resume the first.
out=${3:-runs/$name-$(date +%Y%m%d-%H%M%S)}
port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
log=$(mktemp)

llama-server --model "$gguf" --alias "$name" --host 127.0.0.1 --port "$port" "${@:4}" >"$log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null || true; wait "$server" || true; rm -f "$log"' EXIT

healthy() {
    python3 - "$port" 2>/dev/null <<'PY'
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=5)
connection.request("GET", "/health")
sys.exit(connection.getresponse().status != 200)
PY
}
until healthy; do
    if ! kill -0 "$server" 2>/dev/null || ((SECONDS > 600)); then
        tail -n 20 "$log" >&2
        echo "llama-server did not start." >&2
        exit 1
    fi
    sleep 0.5
done

selfmend audit "$name" --base-url "http://127.0.0.1:$port/v1" --task scli5 \
    --probe blind-spot --probe challenge --limit "$limit" --max-tokens 40 --out "$out"
