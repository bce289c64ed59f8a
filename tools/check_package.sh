#!/bin/bash
# Usage: check_package.sh source|sdist|git|wheel PYTHON
# Installs pcakit that way into a clean environment outside the checkout, and runs the main job.
set -euo pipefail
route=$1 checkout=$PWD work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# A user has the machine's own Python, and not the one that the checkout is developed on.
PATH=${PATH#"$checkout/.venv/bin:"}
"$2" -m venv user
"$2" -m venv builder
user/bin/python --version
unset PYTHONPATH PCAKIT_ISA
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

# Only the wheel's check is about the choice among builds, and only the README's about their time.
case $route in
  wheel) export CMAKE_ARGS="-DPCAKIT_VARIANTS=all ${CMAKE_ARGS-}" ;;
  git | sdist) export CMAKE_ARGS="-DPCAKIT_VARIANTS=baseline ${CMAKE_ARGS-}" ;;
esac

make_sdist() {
  builder/bin/pip install build auditwheel
  builder/bin/python -m build --sdist --outdir dist "$checkout" >/dev/null
}

# Each run-time dependency, pinned to the lower bound that pyproject.toml declares.
oldest_dependencies() {
  grep '^dependencies = ' "$checkout/pyproject.toml" | grep -oE '[a-z]+>=[0-9.]+' | sed 's/>=/==/'
}

check_wheel() {
  builder/bin/auditwheel show dist/*.whl | tee audit.txt
  # A wheel that needs an outside library is given a plain linux tag.
  tr -s '\n ' ' ' <audit.txt | grep -q 'platform tag: "manylinux'
  [ "$(uname -m)" = x86_64 ] || return 0
  qemu-x86_64 -cpu Nehalem user/bin/python "$checkout/tools/main_job.py" | grep 'on baseline'
  qemu-x86_64 -cpu Haswell,check=off user/bin/python "$checkout/tools/main_job.py" | grep 'on avx2'
}

case $route in
  source) user/bin/pip install "$checkout" ;;
  git) user/bin/pip install "git+file://$checkout" ;;
  sdist) make_sdist; user/bin/pip install dist/*.tar.gz ;;
  wheel)
    make_sdist
    builder/bin/pip wheel --no-deps --wheel-dir dist dist/*.tar.gz
    mkdir -p "$checkout/dist" && cp dist/* "$checkout/dist"
    oldest_dependencies | xargs user/bin/pip install dist/*.whl
    check_wheel
    ;;
  *) echo "unknown route: $route" >&2 && exit 2 ;;
esac
user/bin/python -W error::RuntimeWarning "$checkout/tools/main_job.py"
