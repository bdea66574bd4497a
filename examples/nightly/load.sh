#!/bin/sh
# Makes up one hour's orders. The file is named after the occurrence, so a rerun fills the right gap.
set -eu

if [ -e source-is-down ]; then
  echo "the source does not answer" >&2
  exit 1
fi
mkdir -p data
for region in north south; do
  echo "$region,$TOCSIN_SCHEDULED_AT"
done >"data/$(date -d "$TOCSIN_SCHEDULED_AT" +%s)"
