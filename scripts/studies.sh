#!/bin/bash
# studies.sh PYTHON [FOLDER] runs the studies of docs/scaling.md; run it on an idle machine.
# SHRINK=20 divides their sizes, to try the script itself.
set -euo pipefail
scaling=("$1" -m hpccluster scaling) out=${2:-out-studies} shrink=${SHRINK:-1}

for study in clope:10000000 cobweb:2000000; do
    algorithm=${study%:*} rows=${study#*:}
    "${scaling[@]}" strong $algorithm --rows $((rows / shrink)) \
        --layouts 1x1,2x1,1x2,8x1,4x2,2x4,16x1 -o "$out/strong-$algorithm"
    "${scaling[@]}" weak $algorithm --rows $((rows / 16 / shrink)) \
        --layouts 1x1,2x1,1x2,4x1,8x1 -o "$out/weak-$algorithm"
    "${scaling[@]}" project "$out/strong-$algorithm" "$out/weak-$algorithm"
done
"${scaling[@]}" strong cobweb --split-candidates always --rows 1000 --columns $((50000 / shrink)) \
    --layouts 1x1,2x1,1x2,2x2 -o "$out/strong-wide"
"${scaling[@]}" weak cobweb --grow columns --rows 1000 --columns $((25000 / shrink)) \
    --layouts 1x1,2x1,1x2 -o "$out/weak-wide"

# The text for docs/scaling.md, and the pictures for docs/images/.
mkdir -p "$out/images"
for study in {strong,weak}-{clope,cobweb,wide}; do
    cp "$out/$study/scaling.png" "$out/images/$study.png"
    printf '### %s\n\n![Plots of this study](images/%s.png)\n\n' "$(<"$out/$study/table.md")" $study
done >"$out/studies.md"
for algorithm in clope cobweb; do
    cp "$out/strong-$algorithm/projection.png" "$out/images/projection-$algorithm.png"
    printf '### %s\n\n![Plots of this projection](images/projection-%s.png)\n\n' \
        "$(<"$out/strong-$algorithm/projection.md")" $algorithm
done >>"$out/studies.md"
