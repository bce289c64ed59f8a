#!/bin/sh
# Installs the library that was built in the given directory, and uses it as a stranger would.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cmake --install "$1" --prefix "$work/prefix" >/dev/null

nm -D --defined-only "$work"/prefix/lib*/libpcakit.so >"$work/symbols"
grep -q fit_pca "$work/symbols"
if grep -vE ' _Z(N|NK|T[ISV]N)6pcakit' "$work/symbols" || grep ' W ' "$work/symbols"; then
  echo "The library exports the symbols above, which a program's own could replace." >&2
  exit 1
fi

python examples/cpp/save_model.py "$work"
# The library is built for this CPU and the example for the oldest, so Eigen allocates differently
# in each. Unoptimised, the example also has its own copy of each inline function that it uses.
cmake -S examples/cpp -B "$work/example" -G Ninja --log-level=WARNING \
  -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror -fsanitize=address"
cmake --build "$work/example"
"$work/example/example" "$work"
