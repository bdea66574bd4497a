#!/usr/bin/env bash
# props.sh REPOSITORY TOCSIN: fills the working folder with what the manual's examples take for
# granted. The folder also stands for `/`, and its `bin` is their whole path.
set -euo pipefail

put() {
  mkdir -p "$(dirname "$1")"
  printf '%s\n' "${@:2}" >"$1"
}

program() {
  put "$1" '#!/bin/sh' "${2:-echo ${1##*/} ran}"
  chmod +x "$1"
}

mkdir -p bin home backups etc/prometheus var/lib/tocsin
: >.shell
cp -R "$1/examples" .
ln -s "$2" bin/tocsin
for tool in awk bash cat cp curl date dirname env grep head jq mkdir rm sh sleep xargs; do
  found=$(type -P "$tool") || { echo "this test needs $tool" >&2 && exit 1; }
  ln -s "$found" bin
done

for name in backup.sh install.sh load.sh poll.sh report.sh bin/cassiopeia; do
  program "$name"
done
program bin/crontab 'cat my.crontab'
program list-hosts.sh "echo '[{\"name\": \"web1\"}, {\"name\": \"web2\"}]'"
program fails-once.sh '[ -e tried ] || { : >tried; exit 1; }'
cp fails-once.sh smoke-test.sh

put jobs.toml '[jobs.report]' 'command = "./fails-once.sh"'
put notifiers.toml '[notifiers.mail]' 'command = "cat"'
put etc/tocsin/jobs.toml '[jobs.report]' 'noop = true'
put etc/tocsin/token 'a-token-for-the-examples'
put inbox/orders.csv 'id,amount'

put my.crontab '0 9 * * * echo hello'
put etc/crontab '0 9 * * * root echo hello'
put actions.json '{"resources": [{"alias": "send", "enabled": true, "commands": ["PUT *"], "schedule": "on Mo @17:00"}]}'
put oddjob.xml '<ojschedule name="report"><schedule><time at="10:00"/></schedule>' \
  '<job><exec command="./report.sh"/></job></ojschedule>'
put manifest.json5 '{ schedule: { mode: "every", value: "5m" } }'
put feeds/air/manifest.json5 "$(cat manifest.json5)"
for timer in etc/systemd/system/tidy.timer backup@.timer; do
  put "$timer" '[Timer]' 'OnCalendar=daily'
done
for service in etc/systemd/system/tidy.service usr/lib/systemd/system/backup@.service; do
  put "$service" '[Service]' 'ExecStart=/bin/true'
done
