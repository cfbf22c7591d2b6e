"""The clients of `benches/live soak`: churn.py BROKER SECONDS CONNECTIONS_A_SECOND

Every device has a new client id and topic, stays for a while, and publishes at QoS 1 to one subscriber.
Beside them come health checks, and now and then a malformed packet. Prints how many packets of CONNECT it sent.
"""

import collections
import socket
import sys
import threading
import time

BROKER, SECONDS, RATE = (sys.argv[1], 1883), int(sys.argv[2]), int(sys.argv[3])
STAY_SECONDS = 10
FAULT_SECONDS = 150


def packet(first, *parts):
    body = b"".join(parts)
    return bytes([first, len(body)]) + body


def string(text):
    return len(text).to_bytes(2, "big") + text.encode()


def ask(connection, request):
    connection.sendall(request)
    connection.recv(16)


def connect(client_id):
    connection = socket.create_connection(BROKER)
    ask(connection, packet(0x10, string("MQTT"), b"\4\2\0\0", string(client_id)))
    return connection


def publish(connection, number):
    ask(connection, packet(0x32, string(f"site/{number}/kw"), b"\0\1", b"%80d" % number))


def subscribe(connection, first):
    ask(connection, packet(first, b"\0\1", string("site/#"), b"\0"))


def drain(connection):
    while connection.recv(1 << 16):
        time.sleep(0.1)


reader = connect("reader")
subscribe(reader, 0x82)
threading.Thread(target=drain, args=[reader], daemon=True).start()
devices, connects, began = collections.deque(), 1, time.monotonic()
for number in range(SECONDS * RATE):
    time.sleep(max(0, began + number / RATE - time.monotonic()))
    devices.append((connect(f"device-{number}"), number))
    connects += 1
    publish(*devices[-1])
    if len(devices) > STAY_SECONDS * RATE:
        publish(*devices[0])
        with devices.popleft()[0] as leaving:
            # One in ten leaves without DISCONNECT.
            leaving.sendall(packet(0xE0) if number % 10 else b"")
    if number % RATE == 0:
        socket.create_connection(BROKER).close()
    if number % (FAULT_SECONDS * RATE) == RATE:
        with connect(f"faulty-{number}") as faulty:
            subscribe(faulty, 0x80)
        connects += 1
print(connects)
