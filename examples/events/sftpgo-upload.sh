#!/bin/sh
# Reports each upload to SFTPGo. In sftpgo.json, under "common":
#
#   "actions": {"execute_on": ["upload", "rename"], "hook": "/etc/tocsin/events/sftpgo-upload.sh"}
set -eu

outcome=failure
[ "$SFTPGO_ACTION_STATUS" != 1 ] || outcome=success

# A file that is uploaded under a temporary name has arrived only once it is renamed.
case $SFTPGO_ACTION:$outcome:$SFTPGO_ACTION_PATH in
  upload:success:*.part | upload:success:*.filepart) exit 0 ;;
  upload:*) file=$SFTPGO_ACTION_PATH ;;
  rename:success:*.part | rename:success:*.filepart) file=$SFTPGO_ACTION_TARGET ;;
  *) exit 0 ;;
esac

exec /usr/bin/env -i "${0%/*}/emit.sh" file_arrives \
  --outcome "$outcome" --file "$file" --user "$SFTPGO_ACTION_USERNAME"
