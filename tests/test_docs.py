"""The code in the README, the docs and the docstrings runs, and prints what the page says.

Each page's ```python blocks run in order, in one namespace. A ```text output block straight after
one is what it prints. A picture straight after one, if its name starts with the page's, is what it
draws: `python tests/test_docs.py` draws those again.
"""

import ast
import contextlib
import doctest
import importlib
import io
import os
import re
import subprocess
import sys
import tempfile
import textwrap
import types
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

import pcakit

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^ *```python\n(?P<code>.*?)^ *```$"
    r"(?:\s*```text output\n(?P<output>.*?)^ *```$)?"
    r"(?:\s*!\[[^\]]*\]\((?P<picture>[^)]+)\))?",
    re.MULTILINE | re.DOTALL,
)
matplotlib.use("Agg")


def run_page(page, namespace):
    """Check each block, and yield the path of each picture while its figure is the current one."""
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        # Blank lines in front, so that a traceback points into the page.
        line = text.count("\n", 0, block.start("code"))
        code = compile("\n" * line + textwrap.dedent(block["code"]), str(page), "exec")
        try:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, namespace)
            if block["output"] is not None:
                problem = f"{page.name}:{line} printed\n{printed.getvalue()}"
                assert printed.getvalue().split() == block["output"].split(), problem
            if Path(block["picture"] or "").name.startswith(f"{page.stem}-"):
                yield page.parent / block["picture"]
        finally:
            plt.close("all")


def has_code(page):
    return "```python" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", list(filter(has_code, PAGES)), ids=lambda page: page.name)
def test_code_on_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("page")  # a real module, so that what it defines can be pickled
    monkeypatch.setitem(sys.modules, "page", module)
    for picture in run_page(page, vars(module)):
        assert plt.get_fignums() or hasattr(module, "figure"), f"nothing draws {picture.name}"
    text = page.read_text(encoding="utf-8")
    assert len(BLOCK.findall(text)) == len(re.findall(r"^ *```python", text, re.MULTILINE))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_a_wrong_output_is_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 1\n```\n\n```python\nprint(x)\n```\n\n```text output\n2\n```\n")
    with pytest.raises(AssertionError, match=r"page\.md:5 printed"):
        list(run_page(page, {}))


def test_docstring_examples():
    runner, parser = doctest.DocTestRunner(), doctest.DocTestParser()
    for path in Path(pcakit.__file__).parent.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if ">>> " not in source:
            continue
        parts = path.relative_to(Path(pcakit.__file__).parents[1]).with_suffix("").parts
        module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
        # From the source: doctest's finder skips classes that are renamed to their public module.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef)):
                names, line = vars(pcakit) | vars(module), getattr(node, "lineno", 0)
                text = ast.get_docstring(node) or ""
                runner.run(parser.get_doctest(text, names, module.__name__, str(path), line))
    assert runner.tries > 0
    assert runner.failures == 0


def photograph(figure, picture):
    """A plotly figure as Chromium shows it."""
    with tempfile.TemporaryDirectory() as folder:
        figure.write_html(f"{folder}/page.html", config={"displayModeBar": False})
        options = "--headless --no-sandbox --enable-unsafe-swiftshader --hide-scrollbars"
        size = "--window-size=720,640 --virtual-time-budget=4000"
        files = [f"--user-data-dir={folder}", f"--screenshot={picture}", f"{folder}/page.html"]
        subprocess.run(
            ["chromium", *options.split(), *size.split(), *files], check=True, capture_output=True
        )


def redraw():
    from PIL import Image, ImageOps

    for page in PAGES:
        namespace = {}
        for picture in (
            run_page(page, namespace) if f"/{page.stem}-" in page.read_text("utf-8") else ()
        ):
            if plt.get_fignums():
                plt.savefig(picture, dpi=100)
            else:
                photograph(namespace["figure"], picture)
            image = Image.open(picture).convert("RGB")
            image = ImageOps.expand(image.crop(ImageOps.invert(image).getbbox()), 6, "white")
            image.quantize(method=Image.Quantize.MAXCOVERAGE).save(picture, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        redraw()
