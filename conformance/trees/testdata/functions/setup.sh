#!/bin/sh
# Gives the host a second interface, and serves the file root over HTTP.
set -e
mkdir -p /srv/t
ip link add t0 address 02:00:00:00:00:01 type veth peer name t1 address 02:00:00:00:00:02
ip link set t0 addrgenmode none
ip link set t0 up
ip addr add 10.1.2.3/24 broadcast + dev t0
ip addr add 10.1.2.4/24 dev t0 label t0:more
ip addr add 8.1.2.3/32 dev t0
ip addr add fd01::5/64 dev t0 nodad
ip route add default via 10.1.2.1
printf 'db: {user: app, ports: [1, 2]}\n' >/srv/t/sdb.yaml
python3 -m http.server --bind 127.0.0.1 --directory "$TREE/salt" 8731 >/dev/null 2>&1 &
until ss -ltn | grep -q :8731; do sleep 0.05; done
