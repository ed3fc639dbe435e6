#!/usr/bin/env bash
# The C++ archive keeps its CUDA runtime and its CUB to itself, and registers its kernels before a
# program's own initialisers run.
#
# Usage: archive_test.sh CXX_ARCHIVE
set -euo pipefail

fail() {
  echo "$1" >&2
  exit 1
}

symbols=$(nm --quiet --demangle "$1")
grep -q ' t cudaLaunchKernel$' <<<"$symbols" || fail "there is no local copy of the runtime"
grep -E ' [A-Zu] (_*(lib)?cuda[A-Zr]|(.* )?cub::)' <<<"$symbols" | grep -v backtape:: &&
  fail "these symbols would meet a program's own"

# Each member's name, and then the names of its sections, on one line.
members=$(readelf --section-headers --wide "$1" |
  awk '/^File:/ { printf "\n%s ", $2 } sub(/^ *\[ *[0-9]+\] /, "") { printf "%s ", $1 }')
with_kernels=$(grep -F ' .nv_fatbin ' <<<"$members") || fail "there are no kernels"
if grep -qE ' \.(init_array|ctors) ' <<<"$with_kernels"; then
  fail "kernels are registered with no priority"
fi
grep -qF ' .init_array.00200 ' <<<"$with_kernels" || fail "no kernels are registered"
