# shellcheck shell=bash
# For the tests that run an image example as a user does. A test's first argument is the program.

example=$1
data=$TEST_TMPDIR/data
mkdir "$data"

fail() {
  echo "$1" >&2
  exit 1
}

# write_set NAME TENS: IDX files with TENS images of each class, up to 25. Class i is a bright row i.
write_set() {
  local images=$data/$1-images-idx3-ubyte labels=$data/$1-labels-idx1-ubyte count i
  count=$(printf '\\x%02x' $((10 * $2)))
  printf '\0\0\10\3\0\0\0%b\0\0\0\34\0\0\0\34' "$count" >"$images"
  printf '\0\0\10\1\0\0\0%b' "$count" >"$labels"
  for i in {0..9}; do
    head -c $((28 * i)) /dev/zero
    printf '\377%.0s' {1..28}
    head -c $((28 * (27 - i))) /dev/zero
  done >"$data/ten"
  for ((i = 0; i < $2; ++i)); do
    cat "$data/ten" >>"$images"
    printf '\0\1\2\3\4\5\6\7\10\11' >>"$labels"
  done
}

run() { "$example" --data="$data" "$@"; }

# refuses TEXT ARGUMENT...: the example fails with a message that holds TEXT.
refuses() {
  local text=$1 output
  shift
  if output=$(run "$@" 2>&1); then fail "it accepted $*"; fi
  [[ $output == *"$text"* ]] || fail "no '$text' in: $output"
}
