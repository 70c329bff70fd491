"""Builds the manual's site in build/manual/site:  python docs/tools/build.py [PAGE ...]

It runs the examples, writes a copy of docs/ with their output beneath them, and hands that copy to Zensical.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from running import BLOCK, ROOT, Output, run_examples

DOCS = ROOT / "docs"
README = ROOT / "README.md"
STAGED = ROOT / "build/manual/pages"  # docs_dir in zensical.toml
OUTPUTS = ROOT / "build/manual/outputs"


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the manual's site.")
    parser.add_argument(
        "pages",
        nargs="*",
        type=Path,
        help="run the examples of these pages only, and print their output. Other pages keep their last output.",
    )
    parser.add_argument("--no-site", action="store_true", help="only run the examples")
    arguments = parser.parse_args()

    pages = sorted(DOCS.rglob("*.md"))
    chosen = [page.resolve() for page in arguments.pages] or [README, *pages]
    for page in {outputs_file(page): page for page in chosen}.values():  # pages with the same code run once
        run_and_keep(page, echo=bool(arguments.pages))
    if README in chosen:
        check_readme()
    if not arguments.no_site:
        stage(pages)
        sys.exit(run_zensical())


def outputs_file(page: Path) -> Path:
    """Named after the page's code, so that an edit to its prose keeps its output."""
    code = "".join(block[0] for block in BLOCK.finditer(page.read_text("utf-8")))
    return OUTPUTS / f"{hashlib.sha256(code.encode()).hexdigest()[:16]}.json"


def run_and_keep(page: Path, echo: bool) -> None:
    started = time.process_time()
    outputs = run_examples(page)
    if not outputs:
        return
    OUTPUTS.mkdir(parents=True, exist_ok=True)
    outputs_file(page).write_text(json.dumps(outputs), "utf-8")
    for output in outputs if echo else ():
        print(output.text, *("[picture]" for _ in output.pictures), "-" * 40, sep="\n")
    print(f"{page.relative_to(ROOT)}: {time.process_time() - started:.1f} CPU seconds", flush=True)


def check_readme() -> None:
    """The README is read as it is written, so it holds its own output."""
    for output in kept_outputs(README):
        if output.text not in README.read_text("utf-8"):
            sys.exit(f"README.md does not show what its example prints:\n{output.text}")


def kept_outputs(page: Path) -> list[Output]:
    return [Output(*fields) for fields in json.loads(outputs_file(page).read_text("utf-8"))]


def stage(pages: list[Path]) -> None:
    shutil.rmtree(STAGED, ignore_errors=True)
    shutil.copytree(DOCS, STAGED, ignore=shutil.ignore_patterns("tools"))
    shutil.copytree(ROOT / "examples", STAGED / "examples", ignore=shutil.ignore_patterns("__pycache__", "*.md"))
    for page in pages:
        text = re.sub(r"\]\(\.\./((?:\.\./)*examples/)", r"](\1", with_outputs(page))  # examples/ is now in the site
        (STAGED / page.relative_to(DOCS)).write_text(text, "utf-8")


def with_outputs(page: Path) -> str:
    text = page.read_text("utf-8")
    if not outputs_file(page).exists():
        return text
    outputs = iter(kept_outputs(page))
    return BLOCK.sub(lambda block: with_output(block, next(outputs)), text)


def with_output(block: re.Match[str], output: Output) -> str:
    if block["language"] == "console":
        shown = [f"```console\n{output.text}\n```"]
    elif output.text:
        shown = [block[0], f"```{{ .text .output .no-copy }}\n{output.text}\n```"]
    else:
        shown = [block[0]]
    shown += [
        f'<p><img class="figure" alt="The figure that this example draws" src="{uri}"></p>' for uri in output.pictures
    ]
    return "\n\n".join(shown)


def run_zensical() -> int:
    """This folder goes on its path, for the extension that zensical.toml names."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "zensical", "build", "--clean", "--strict"]
    return subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": path}).returncode


if __name__ == "__main__":
    main()
