"""The build of the extension that suits this CPU. _core.pyi describes it."""

import importlib
import importlib.util
import os
import sys

from . import _cpu


def runnable_variants():
    """The installed builds that this CPU can run, fastest first."""
    names = _cpu.variants.split()
    return [name for name in names if importlib.util.find_spec(f"{__package__}._core_{name}")]


def _load():
    variants = runnable_variants()
    if not variants:
        raise ImportError("this installation of pcakit has no build that this CPU can run")
    chosen = os.environ.get("PCAKIT_ISA") or variants[0]
    if chosen not in variants:
        raise ImportError(f"PCAKIT_ISA={chosen} cannot run here; choose from {', '.join(variants)}")
    extension = importlib.import_module(f"{__package__}._core_{chosen}")
    extension.runnable_variants = runnable_variants
    return extension


sys.modules[__name__] = _load()
