#!/bin/sh
# Stands in for mailing the report.
set -eu

mkdir -p outbox
cp "work/$TOCSIN_RUN_ID.csv" "outbox/$TOCSIN_DATE-$TOCSIN_PARAM_REGION.csv"
