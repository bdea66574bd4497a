#!/bin/sh
# Reports the end of each login or SFTP session. In /etc/pam.d/sshd:
#
#   session optional pam_exec.so quiet /etc/tocsin/events/pam-session.sh
set -eu

[ "$PAM_TYPE" = close_session ] || exit 0

# The user who logs in may have set parts of this environment, so none of it is passed on.
exec /usr/bin/env -i "${0%/*}/emit.sh" session_ends --user "$PAM_USER"
