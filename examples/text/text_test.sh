#!/usr/bin/env bash
# Runs the byte-level transformer as a user does, but tiny. distilgpt2 needs a download, so here it
# only gets bad arguments; tools/check_release tests the rest.
set -euo pipefail

bytes=$PWD/$1
distilgpt2=$PWD/$2
cd "$TEST_TMPDIR"

fail() {
  echo "$1" >&2
  exit 1
}

tiny() { "$bytes" --width=32 --heads=2 --layers=1 --context=8 --batch=8 "$@"; }

# scores PART LEAST MOST: the report has that part's bits per byte in this range.
scores() {
  awk -v part="$1" -v least="$2" -v most="$3" \
    '$1 == part && $NF > least && $NF < most { found = 1 } END { exit !found }' report ||
    fail "the $1 score is not from $2 to $3 in: $(cat report)"
}

tiny --steps=0 --sample=0 >report
scores held-out 7.5 8.5

# Four words in random order hold 0.5 bits per byte, so a lower score has seen the future. The
# middle letters are all alike: a model that sees only the last byte needs 1 bit.
words=("bat " "can " "map " "lad ")
for ((i = 0, state = 1; i < 1000; i++)); do
  state=$((state * 48271 % 2147483647))
  printf %s "${words[state / 256 % 4]}"
done >words
tiny --text=words --steps=200 --learning_rate=0.01 --dropout=0 --prompt="can m" --sample=35 \
  --temperature=0.3 >report 2>progress
scores training 0.45 0.8
scores held-out 0.45 0.8
grep -q "^step 200/200: loss" progress || fail "it shows no progress"
grep -Eqx "can map ((bat|can|map|lad) ){8}" report || fail "the sample is off: $(cat report)"

# What training never saw is hard to predict.
{ head -c 900 words && printf '%0100d' 0; } >other_ending
tiny --text=other_ending --steps=30 --learning_rate=0.01 --sample=0 >report 2>progress
scores training 0 5
scores held-out 7 100

# refuses TEXT COMMAND...: the command fails with a message that holds TEXT.
refuses() {
  local text=$1 output
  shift
  if output=$("$@" 2>&1); then fail "it accepted $*"; fi
  [[ $output == *"$text"* ]] || fail "no '$text' in: $output"
}
: >empty
head -c 89 words >short
head -c 90 words >shortest
tiny --text=shortest --steps=1 --sample=1 >report 2>progress
refuses "missing: No such file" tiny --text=missing
refuses "/elsewhere/words: No such" env BUILD_WORKING_DIRECTORY=/elsewhere "$bytes" --text=words
refuses "Is a directory" tiny --text=.
refuses "empty: the file is empty" tiny --text=empty
refuses "short: too short: its length is 89, but --context=8 needs at least 90" tiny --text=short
refuses "--batch is 0" tiny --batch=0
refuses "--temperature is nan" tiny --temperature=nan
refuses "into 3 equal" tiny --heads=3
refuses "stray" tiny stray

# npy TYPE BYTES: a .npy file of one element.
npy() { printf '\x93NUMPY\x01\x00\x76\x00%-117s\n%b' \
  "{'descr': '$1', 'fortran_order': False, 'shape': (1,), }" "$2"; }
npy '<f4' '\x00\x00\x00\x00' >float.npy
npy '<u2' '\x51\xc4' >beyond.npy
npy '<u2' '\x50\xc4' >short.npy
refuses "--weights and --tokens are required" "$distilgpt2"
refuses "--context is 1025" "$distilgpt2" --weights=w --tokens=short.npy --context=1025
refuses "missing.npy" "$distilgpt2" --weights=w --tokens=missing.npy
refuses "float.npy: it holds float32[1]" "$distilgpt2" --weights=w --tokens=float.npy
refuses "beyond.npy: it holds the id 50257" "$distilgpt2" --weights=w --tokens=beyond.npy
refuses "short.npy: too short" "$distilgpt2" --weights=w --tokens=short.npy
