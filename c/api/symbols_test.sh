#!/usr/bin/env bash
# Checks that the header, with what it includes, is strict C99, and that its functions are exactly
# those that the shared library exports, that the archive defines and that the tests use. Nothing
# else in the archive is global, nor is anything of Eigen in the C++ API's.
#
# Usage: symbols_test.sh HEADER SHARED_LIBRARY ARCHIVE CXX_ARCHIVE TESTS_ARCHIVE...
set -euo pipefail

header=$1 shared=$2 archive=$3 cxx_archive=$4 tests=("${@:5}")

cc -std=c99 -pedantic-errors -Wall -Wextra -Wstrict-prototypes -Werror -fsyntax-only -I. -x c "$header"
declared=$(cc -E -P -I. -x c "$header" | grep -oE '\bBT_\w+\(' | tr -d '(' | sort -u)

# expect_declared WHAT: compares the names on standard input with the header's.
expect_declared() {
  sort -u | diff --label declared --label "$1" -U0 <(echo "$declared") -
}

# A name keeps its version unless that is one of ours, and so differs if it has none.
nm --dynamic --defined-only "$shared" | awk '$2 != "A" { print $3 }' |
  sed -E 's/@@BACKTAPE_[0-9.]+$//; t; s/$/ (not versioned)/' | expect_declared exported
nm --extern-only --defined-only "$archive" | awk 'NF == 3 { print $3 }' | expect_declared archived
nm --undefined-only "${tests[@]}" | awk '$2 ~ /^BT_/ { print $2 }' | expect_declared tested

# The linker would merge such a symbol with one from a program's own Eigen, of another version or
# instruction set. Code that uses Eigen belongs in a sealed object; see c/kernels/cpu/simd.
globals=$(nm --quiet --extern-only --demangle --print-file-name "$cxx_archive")
if grep -F 'Eigen::' <<<"$globals"; then
  echo "these symbols of Eigen are global" >&2
  exit 1
fi

dynamic=$(readelf --dynamic "$shared")
grep -F 'soname: [libbacktape.so.1]' <<<"$dynamic"
if grep NEEDED <<<"$dynamic" | grep -vE '\[(lib(c|m|dl|pthread|gcc_s|stdc\+\+)\.so|ld-linux)'; then
  echo "the shared library needs more than the C and C++ runtimes" >&2
  exit 1
fi
