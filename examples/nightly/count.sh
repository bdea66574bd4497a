#!/bin/sh
# Gathers the region's orders from the loads since the previous report, and gives their number.
set -eu

from=$(date -d "$TOCSIN_PREVIOUS_AT" +%s)
to=$(date -d "$TOCSIN_SCHEDULED_AT" +%s)
orders="work/$TOCSIN_RUN_ID.csv"
mkdir -p work
for load in data/*; do
  if [ -f "$load" ] && [ "${load#data/}" -gt "$from" ] && [ "${load#data/}" -le "$to" ]; then
    while IFS=, read -r region at; do
      [ "$region" != "$TOCSIN_PARAM_REGION" ] || echo "$region,$at"
    done <"$load"
  fi
done >"$orders"
echo "{\"rows\": $(wc -l <"$orders")}" >"$TOCSIN_OUTPUT"
