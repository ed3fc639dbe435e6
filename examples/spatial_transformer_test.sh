#!/usr/bin/env bash
# Runs the example as a user does, on small IDX files in which each class is one bright row.
set -euo pipefail
# shellcheck source=examples/test_helpers.sh
source examples/test_helpers.sh

write_set train 13
write_set t10k 20
export BUILD_WORKING_DIRECTORY=$TEST_TMPDIR
picture=$TEST_TMPDIR/spatial_transformer.png

# holds CONDITION ARGUMENT...: what the example prints meets the condition, which is in awk.
holds() {
  local condition=$1 output
  shift
  output=$(run "$@")
  awk "/ without / { without = \$NF } / with / { with = \$NF }
       / before / { before = \$NF } / after / { after = \$NF }
       END { exit !(NR == 4 && $condition) }" <<<"$output" || fail "not $condition in: $output"
}

# Untrained, the two classifiers are the same, and the transformer does nothing.
holds "with == without && with < 0.5 && after == before && before > 40" --epochs=0
holds "without > 0.8 && with > 0.9 && after < before / 2" --epochs=50

# Its header gives the width and the height: 16 by 3 images, of 30 pixels with their frames.
[[ $(od -An -tu4 --endian=big -j16 -N8 "$picture" | xargs) == "480 90" ]] || fail "no picture"

write_set t10k 1
run --epochs=2 --threads=1 --picture=one.png
run --epochs=2 --threads=7 --picture=seven.png
cmp "$TEST_TMPDIR"/{one,seven}.png || fail "threads matter"

refuses "--epochs" --epochs=-1
refuses "--degrees" --degrees=181
refuses "--degrees" --degrees=nan
refuses "--picture" --picture=
refuses "no_such_folder" --epochs=0 --picture=no_such_folder/picture.png
