#!/bin/sh
# Sends one event for the hooks in this folder; the arguments are those of `tocsin emit`.
# Every try has the same key, so one whose answer was lost does not run a job twice.
set -eu

export PATH=/usr/local/bin:/usr/bin:/bin
set -a
# shellcheck source=/dev/null
. "${0%/*}/settings"
set +a

read -r key </proc/sys/kernel/random/uuid

# At most 26 seconds in all: SFTPGo ends a hook after 30.
for pause in 0 1 2 3; do
  [ "$pause" = 0 ] || echo "the event was not acknowledged; trying again in $pause s" >&2
  sleep "$pause"
  status=0
  timeout 5 tocsin emit "$@" --source "$SOURCE" --idempotency-key "$key" || status=$?
  # Status 2 is a bad event, which no further try would mend.
  case $status in 0 | 2) break ;; esac
done
exit "$status"
