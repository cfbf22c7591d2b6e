// The Node half of record.py: `relay` puts a compressing WebSocket before the broker, `client URL` runs MQTT.js.
const [role, url, compress] = process.argv.slice(2);
const deflate = { threshold: 0 };

if (role === "relay") {
  const { WebSocketServer, createWebSocketStream } = require("ws");
  new WebSocketServer({ host: "127.0.0.1", port: 8090, perMessageDeflate: deflate }).on("connection", (socket) => {
    const stream = createWebSocketStream(socket).on("error", () => {});
    stream.pipe(require("net").connect(1883, "127.0.0.1")).pipe(stream);
  });
} else {
  const wsOptions = { perMessageDeflate: compress ? deflate : false, headers: { Authorization: "Bearer hunter2" } };
  const client = require("mqtt").connect(url, { clientId: "probe", reconnectPeriod: 0, wsOptions });
  client.on("connect", () => client.subscribe("lab/echo", () => client.publish("lab/echo", "0123456789".repeat(120))));
  client.on("message", () => client.end());
}
