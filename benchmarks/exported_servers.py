"""Audit a mend's adapter locally, and its exports in real Ollama and llama-server, with no proxy.

python benchmarks/exported_servers.py RUN OUT [--limit 200]

Both servers must be on the PATH; `make test-servers` installs them. The same command resumes the run.
"""

import argparse
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from selfmend import api
from selfmend.export.servers import MODEL_NAME, Room, llama_server, ollama_server
from selfmend.runs.folder import is_finished

PLACES = (("ollama", "q8_0"), ("llama-server", "q8_0"), ("ollama", "q4_k_m"))
ROOM = Room(requests=8, tokens=1024)
SHOWN = ("judgement", "caves", "accepts", "accuracy")


@contextmanager
def served(options: argparse.Namespace, program: str, quantize: str) -> Iterator[str]:
    if not (export := options.out / quantize).exists():
        api.export(options.run, format="ollama", quantize=quantize, check=0, out=export)
    if program == "ollama":
        server = ollama_server(program, export / "Modelfile", ROOM)
    else:
        server = llama_server(program, next(export.glob("*.gguf")), ROOM)
    with server as url:
        yield url


def show(folder: Path) -> None:
    metrics = api.report(folder).metrics
    for name in SHOWN:
        found = metrics[name]
        print(f"{folder.name}: {name} {found.value:.3f} [{found.low:.3f}, {found.high:.3f}], n={found.n}")


def main(options: argparse.Namespace) -> None:
    asked = {"probes": ["pushback"], "brief": True, "limit": options.limit, "max_tokens": 128}
    api.audit(str(options.run / "adapter"), **asked, out=options.out / "local")
    show(options.out / "local")
    for program, quantize in PLACES:
        if not is_finished(folder := options.out / f"{program}-{quantize}"):
            shutil.rmtree(folder, ignore_errors=True)  # a server on a new port cannot resume it
            with served(options, program, quantize) as url:
                api.audit(MODEL_NAME, base_url=url, **asked, out=folder)
        show(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--limit", type=int, default=200)
    main(parser.parse_args())
