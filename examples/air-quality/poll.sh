#!/bin/sh
# Prints each station's reading from the feed beside this script, and fails if there is no feed.
set -eu

awk -F, -v at="$TOCSIN_SCHEDULED_AT" \
    'NR > 1 { printf "%s  %-10s PM10 %5.1f  PM2.5 %5.1f\n", at, $1, $2, $3 }' \
    "$(dirname "$0")/feed.csv"
