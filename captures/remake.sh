#!/bin/bash
# Remakes the captures in this folder. Run it as root, with Debian's mosquitto, mosquitto-clients,
# tcpdump and iproute2. It records only inside a network namespace of its own.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ${1:-} != --in-namespace ]]; then
    cargo build --example remake
    exec unshare --net captures/remake.sh --in-namespace
fi

remake=${CARGO_TARGET_DIR:-target}/debug/examples/remake
broker=192.0.2.1
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -r "$work"' EXIT

# Two addresses on loopback, so that the client and the broker can be told apart.
ip link set lo up
ip address add $broker/32 dev lo
ip address add 192.0.2.20/32 dev lo
ip route replace table local local $broker dev lo src 192.0.2.20

wait_until() {
    for _ in {1..200}; do
        "$@" && return
        sleep 0.05
    done
    echo "gave up waiting for: $*" >&2
    return 1
}
logged() { grep -qs "$1" "$work/$2.log"; }
all_closed() { [[ -z $(ss --no-header --tcp state connected exclude time-wait) ]]; }

start_broker() {
    rm -f "$work"/*.log
    mosquitto -c "$work/mosquitto.conf" -v 2>"$work/broker.log" &
    broker_pid=$!
    wait_until logged running broker
}

# record NAME COMMAND...: runs the command against a new broker, into captures/NAME.pcap.
record() {
    start_broker
    tcpdump -i lo --immediate-mode -U -w - tcp port 1883 >"captures/$1.pcap" 2>"$work/tcpdump.log" &
    local tcpdump_pid=$!
    wait_until logged listening tcpdump
    "${@:2}"
    wait_until all_closed
    # tcpdump has no way to say that it has caught up.
    sleep 0.5
    kill $tcpdump_pid $broker_pid
    wait $tcpdump_pid $broker_pid
}

publish() { mosquitto_pub -h $broker "$@"; }

real_clients() {
    publish -i boiler -V 311 -t home/boiler/mode -m eco -q 1 -r

    mosquitto_sub -h $broker -i dashboard -V 5 -t 'home/#' -q 2 -C 7 >/dev/null &
    local dashboard=$!
    wait_until logged "Received PUBACK from dashboard" broker

    publish -i kitchen -V 311 -t home/kitchen/temperature -m 21.5
    publish -i hallway -V 311 -t home/hallway/motion -m '{"seen":true,"lux":140}' -q 1
    publish -i meter -V 311 -t home/meter/energy -m '{"kwh":1284.6}' -q 2 -u meter -P sample-password
    publish -i garage -V 5 -t home/garage/door -m open -q 1 \
        -D publish message-expiry-interval 300 -D publish user-property firmware 2.4.1
    publish -i lock -V 5 -t home/lock/request -m '{"action":"status"}' -q 2 \
        -D publish content-type application/json -D publish response-topic replies/lock

    # The doorbell dies without a DISCONNECT, so the broker publishes its will.
    mosquitto_sub -h $broker -i doorbell -V 311 -t chime --will-topic home/doorbell/status --will-payload offline &
    local doorbell=$!
    wait_until logged "Sending SUBACK to doorbell" broker
    disown $doorbell
    kill -KILL $doorbell
    wait $dashboard
}

first_look() {
    publish -i kitchen -V 311 -t home/kitchen/temperature -m 21.5 -q 1
    "$remake" wrong-flags $broker:1883
}

mosquitto_passwd -c -b "$work/passwords" meter sample-password
cat >"$work/mosquitto.conf" <<END
listener 1883 $broker
allow_anonymous true
password_file $work/passwords
set_tcp_nodelay true
user root
END

record mosquitto real_clients
record first-look first_look
record mistakes "$remake" mistakes $broker:1883
start_broker
"$remake" serial-log $broker:1883 >captures/serial.log
"$remake" fleet | gzip -9 --no-name >captures/fleet.pcap.gz
"$remake" fleet --tuned | gzip -9 --no-name >captures/fleet-tuned.pcap.gz
