#!/usr/bin/env bash
# Usage: readme_test.sh README SOURCE...
# The README's nth piece of C++ must be a verbatim part of the nth source, which is compiled and
# tested.
set -euo pipefail

readme=$1
shift
[[ $(grep -c '^```cpp$' "$readme") == "$#" ]] || {
  echo "$readme does not have $# pieces of C++." >&2
  exit 1
}
for ((n = 1; n <= $#; ++n)); do
  excerpt=$(awk -v n="$n" '/^```/ { inside = $0 == "```cpp" && ++seen == n; next } inside' "$readme")
  [[ -n $excerpt && $(<"${!n}") == *"$excerpt"* ]] || {
    echo "Piece $n of the C++ in $readme is not in ${!n}." >&2
    exit 1
  }
done
