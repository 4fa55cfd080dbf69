#!/bin/sh
# pg.sh start|stop: a private Postgres on 127.0.0.1:${PGPORT:-55431}. It inherits the caller's CPU affinity.
bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
port=${PGPORT:-55431}
data=${TMPDIR:-/tmp}/catalog-pg-$port

# Postgres refuses to run as root.
unprivileged() {
    if [ "$(id -u)" = 0 ]; then (cd / && setpriv --reuid=postgres --regid=postgres --init-groups "$@"); else "$@"; fi
}

case ${1:-} in
start)
    [ -d "$data" ] || unprivileged "$bin/initdb" -N -A trust -U postgres -D "$data" >/dev/null
    unprivileged "$bin/pg_ctl" -s -w -D "$data" -l "$data/log" \
        -o "-p $port -k $data -c listen_addresses=127.0.0.1 -c jit=off" start
    ;;
stop) unprivileged "$bin/pg_ctl" -s -D "$data" -m fast stop ;;
*)
    echo "usage: pg.sh start|stop" >&2
    exit 2
    ;;
esac
