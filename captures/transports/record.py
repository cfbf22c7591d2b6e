#!/usr/bin/env python3
"""Remakes the captures and key logs in this folder: all of them, or those of the groups named as arguments.

Each holds the same conversation: connect, subscribe, publish, get the message back, disconnect.
Needs root, mosquitto, mosquitto-clients, haproxy, microsocks, tinyproxy, openssl, tcpdump and cc; paho-mqtt and PySocks for Python;
and the npm packages mqtt and ws on NODE_PATH. It runs in a network namespace of its own.
"""
import contextlib, os, pathlib, signal, ssl, subprocess, sys, tempfile, time

import paho.mqtt.client as mqtt
import socks

HERE = pathlib.Path(__file__).resolve().parent
PAYLOAD = b"0123456789" * 120
PSK = "00112233445566778899aabbccddeeff"
CONNECT, CONNACK = b"\x10\x11\0\4MQTT\4\2\0\x3c\0\5probe", b"\x20\2\0\0"
SUBSCRIBE, SUBACK = b"\x82\x0d\0\1\0\x08lab/echo\0", b"\x90\3\0\1\0"
PUBLISH, DISCONNECT = b"\x30\xba\x09\0\x08lab/echo" + PAYLOAD, b"\xe0\0"
NO_ENCRYPT_THEN_MAC = 1 << 19
QUIET = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

MOSQUITTO = """
user root
allow_anonymous true
listener 1883 127.0.0.1
listener 8883 127.0.0.1
certfile cert.pem
keyfile key.pem
ciphers ALL:eNULL:@SECLEVEL=0
ciphers_tls1.3 TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256:TLS_AES_128_CCM_SHA256:TLS_AES_128_CCM_8_SHA256
listener 8884 127.0.0.1
certfile cert.pem
keyfile key.pem
cafile stranger.pem
require_certificate true
listener 8885 127.0.0.1
psk_hint lab
psk_file psk.txt
ciphers PSK:@SECLEVEL=0
listener 8080
socket_domain ipv4
protocol websockets
listener 8084
socket_domain ipv4
protocol websockets
certfile cert.pem
keyfile key.pem
"""
# The first hop of each pair adds the header and the second takes it off, since Mosquitto 2.0 cannot.
HAPROXY = "defaults\n mode tcp\n timeout connect 5s\n timeout client 5s\n timeout server 5s\n" + "".join(
    f"listen add{n}\n bind 127.0.0.1:700{n}\n server s 127.0.0.1:710{n} {option}\n"
    f"listen take{n}\n bind 127.0.0.1:710{n} accept-proxy\n server s 127.0.0.1:{port}\n"
    for n, option, port in [(1, "send-proxy", 1883), (2, "send-proxy-v2", 8084)]
)


@contextlib.contextmanager
def running(*command, **options):
    process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, **QUIET, **options)
    time.sleep(0.6)
    try:
        yield process
    finally:
        time.sleep(0.3)
        process.send_signal(signal.SIGTERM)
        process.wait()


@contextlib.contextmanager
def recording(name, port):
    """Captures one port, and gives the path for the key log."""
    print(name)
    keys = HERE / f"{name}.keys"
    keys.unlink(missing_ok=True)
    with running("tcpdump", "-i", "lo", "-Z", "root", "--immediate-mode", "-w", HERE / f"{name}.pcap", f"tcp port {port}"):
        yield str(keys)


def paho(port, keys=None, tls12=None, options=0, transport="tcp", proxy=None):
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "probe", transport=transport)
    if proxy:
        client.proxy_set(proxy_type=proxy, proxy_addr="127.0.0.1", proxy_port=1080, proxy_username="gate", proxy_password="hunter2")
    if keys:
        context = ssl.create_default_context(cafile="cert.pem")
        context.keylog_filename = keys
        context.options |= options
        if tls12:
            context.maximum_version = ssl.TLSVersion.TLSv1_2
            context.set_ciphers(tls12)
        client.tls_set_context(context)
    client.on_connect = lambda *_: client.subscribe("lab/echo")
    client.on_subscribe = lambda *_: client.publish("lab/echo", PAYLOAD)
    client.on_message = lambda *_: client.disconnect()
    client.connect("localhost", port)
    client.loop_forever()


def openssl(port, keys, options, server=None, interlude=None, early=False, server_interlude=None):
    """Types the conversation into s_client, and the answers into `server` if that is s_server and no broker."""
    command = ["openssl", "s_client", "-connect", f"127.0.0.1:{port}", "-servername", "localhost", "-keylogfile", keys]
    with running(*command, *options.split()) as client:
        script = [(client, None if early else CONNECT), (server, CONNACK), (client, SUBSCRIBE), (server, SUBACK)]
        script += [(client, interlude), (server, server_interlude), (client, PUBLISH), (server, PUBLISH), (client, DISCONNECT)]
        for process, line in script:
            if process and line:
                process.stdin.write(line)
                time.sleep(0.25)
        client.stdin.close()


def s_server(options):
    return running("openssl", "s_server", "-accept", "127.0.0.1:8886", "-cert", "cert.pem", "-key", "key.pem", *options.split())


def node(*arguments, keys=None):
    logging = [f"--tls-keylog={keys}"] if keys else []
    environment = os.environ | {"NODE_EXTRA_CA_CERTS": "cert.pem"}
    subprocess.run(["node", *logging, HERE / "record.js", "client", *arguments], check=True, env=environment, **QUIET)


def record_tls():
    for name, cipher, options in [
        ("tls12-gcm", "ECDHE-ECDSA-AES256-GCM-SHA384", 0),
        ("tls12-chacha20", "ECDHE-ECDSA-CHACHA20-POLY1305", 0),
        ("tls12-ccm", "ECDHE-ECDSA-AES256-CCM", 0),
        ("tls12-ccm8", "ECDHE-ECDSA-AES128-CCM8", 0),
        ("tls12-cbc-encrypt-then-mac", "ECDHE-ECDSA-AES256-SHA384", 0),
        ("tls12-cbc", "ECDHE-ECDSA-AES128-SHA", NO_ENCRYPT_THEN_MAC),
        ("tls13-gcm", None, 0),
    ]:
        with recording(name, 8883) as keys:
            paho(8883, keys, cipher, options)
    for name, port, options, interlude in [
        ("tls13-chacha20", 8883, "-ciphersuites TLS_CHACHA20_POLY1305_SHA256", None),
        ("tls13-ccm", 8883, "-ciphersuites TLS_AES_128_CCM_SHA256", None),
        ("tls13-ccm8", 8883, "-ciphersuites TLS_AES_128_CCM_8_SHA256", None),
        ("tls13-key-update", 8883, "-ciphersuites TLS_AES_128_GCM_SHA256 -record_padding 64", b"K\n"),
        ("tls12-max-fragment", 8883, "-tls1_2 -maxfraglen 512", None),
        ("tls12-psk-ccm8", 8885, f"-tls1_2 -psk_identity probe -psk {PSK} -cipher PSK-AES128-CCM8", None),
        ("tls12-psk-cbc", 8885, f"-tls1_2 -psk_identity probe -psk {PSK} -cipher PSK-AES128-CBC-SHA256 -no_etm", None),
        ("tls12-psk-null", 8885, f"-tls1_2 -psk_identity probe -psk {PSK} -cipher PSK-NULL-SHA256:@SECLEVEL=0", None),
    ]:
        with recording(name, port) as keys:
            openssl(port, keys, options, interlude=interlude)
    for name, version in [("tls12-resumed", "-tls1_2"), ("tls13-resumed", "-tls1_3")]:
        openssl(8883, os.devnull, f"{version} -sess_out session.pem")
        with recording(name, 8883) as keys:
            openssl(8883, keys, f"{version} -sess_in session.pem")
    with recording("tls13-unknown-ca", 8883) as keys:
        environment = os.environ | {"LD_PRELOAD": "./keylog.so", "SSLKEYLOGFILE": keys}
        subprocess.run("mosquitto_pub -h localhost -p 8883 --cafile stranger.pem -t t -n".split(), env=environment, **QUIET)


def record_what_mosquitto_cannot_do():
    with s_server("-groups P-256") as server, recording("tls13-retry", 8886) as keys:
        openssl(8886, keys, "-groups X25519:P-256 -alpn mqtt", server)
    with s_server("-client_renegotiation") as server, recording("tls12-renegotiation", 8886) as keys:
        openssl(8886, keys, "-tls1_2", server, interlude=b"R\n")
    pathlib.Path("connect.bin").write_bytes(CONNECT)
    resume = "-sess_in session.pem -early_data connect.bin"
    with s_server("-early_data") as server:
        openssl(8886, os.devnull, "-sess_out session.pem")
        with recording("tls13-early-data", 8886) as keys:
            openssl(8886, keys, resume, server, early=True)
        # A ticket is good for early data once.
        with recording("tls13-early-data-ignored", 8886) as keys:
            openssl(8886, keys, resume, server)


def record_websocket_and_proxy():
    with recording("websocket", 8080):
        paho(8080, transport="websockets")
    with running("node", HERE / "record.js", "relay"), recording("websocket-deflate", 8090):
        node("ws://127.0.0.1:8090/mqtt?token=hunter2", "compress")
    with recording("websocket-tls", 8084) as keys:
        node("wss://localhost:8084/mqtt", keys=keys)
    with running("haproxy", "-f", "haproxy.cfg"):
        with recording("proxy-v1", 7101):
            paho(7001)
        with recording("proxy-v2-tls-websocket", 7102) as keys:
            paho(7002, keys, transport="websockets")


def record_tunnels():
    pathlib.Path("tinyproxy.conf").write_text("Port 1080\nListen 127.0.0.1\nBasicAuth gate hunter2\n")
    for name, proxy, command in [
        ("socks5", socks.SOCKS5, "microsocks -i 127.0.0.1 -u gate -P hunter2"),
        ("http-connect", socks.HTTP, "tinyproxy -d -c tinyproxy.conf"),
    ]:
        with running(*command.split()):
            with recording(name, 1080):
                paho(1883, proxy=proxy)
            with recording(f"{name}-tls", 1080) as keys:
                paho(8883, keys, proxy=proxy)


def record_handshakes():
    identity = "-cert stranger.pem -key stranger.key"
    for name, port, options in [
        ("tls12-null", 8883, "-tls1_2 -cipher ECDHE-ECDSA-NULL-SHA:@SECLEVEL=0"),
        ("tls12-client-certificate", 8884, f"-tls1_2 {identity}"),
        ("tls13-client-certificate", 8884, identity),
        ("tls12-no-client-certificate", 8884, "-tls1_2"),
        ("tls13-no-client-certificate", 8884, ""),
    ]:
        with recording(name, port) as keys, contextlib.suppress(BrokenPipeError):
            openssl(port, keys, options)
    # Only the full handshake is logged, as by a library that logs a secret when it makes one.
    for name, options in [("tls12-resumed-by-ticket", "-tls1_2"), ("tls12-resumed-by-id", "-tls1_2 -no_ticket")]:
        with s_server("") as server, recording(name, 8886) as keys:
            openssl(8886, keys, f"{options} -sess_out session.pem", server)
            openssl(8886, os.devnull, f"{options} -sess_in session.pem", server)
    anonymous = "-tls1_2 -cipher AECDH-AES128-SHA:@SECLEVEL=0"
    with s_server(anonymous) as server, recording("tls12-anonymous", 8886) as keys:
        openssl(8886, keys, anonymous, server)
    with s_server("") as server, recording("tls13-post-handshake-auth", 8886) as keys:
        openssl(8886, keys, f"-enable_pha {identity}", server, server_interlude=b"c\n")


GROUPS = [record_tls, record_what_mosquitto_cannot_do, record_websocket_and_proxy, record_tunnels, record_handshakes]


def main():
    if sys.argv[1:2] != ["isolated"]:
        os.execvp("unshare", ["unshare", "--net", sys.executable, __file__, "isolated", *sys.argv[1:]])
    subprocess.run("ip link set lo up mtu 1500".split(), check=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for certificate, key, name in [("cert.pem", "key.pem", "localhost"), ("stranger.pem", "stranger.key", "stranger")]:
            request = f"req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} -out {certificate} -keyout {key}"
            subprocess.run(["openssl", *request.split(), "-addext", f"subjectAltName=DNS:{name}"], check=True, **QUIET)
        subprocess.run(["cc", "-shared", "-fPIC", "-o", "keylog.so", HERE / "keylog.c"], check=True)
        for name, text in [("mosquitto.conf", MOSQUITTO), ("haproxy.cfg", HAPROXY), ("psk.txt", f"probe:{PSK}\n")]:
            pathlib.Path(name).write_text(text)
        with running("mosquitto", "-c", "mosquitto.conf"):
            for group in GROUPS:
                if group.__name__ in sys.argv[2:] or not sys.argv[2:]:
                    group()


main()
