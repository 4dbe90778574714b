// The socket to the robot: pictures and statuses come in, commands go out, and it mends itself.

const ABSENT = 1.0; // seconds without a message after which the link counts as down
const GONE = 5.0; // and after which a new one is tried
const RETRY = 1.0;
const CLOCK_SAMPLES = 100;

export const now = () => performance.now() / 1000;

export class Connection {
  constructor(onPicture, onStatus) {
    this.onPicture = onPicture;
    this.onStatus = onStatus;
    this.socket = null;
    this.heard = -Infinity;
    this.tried = -Infinity;
    this.expired = false; // the robot has another link now
    this.offsets = [];
    this.waiting = new Map();
    this.lastId = 0;
    // Nobody can reach Stop on a hidden page, so it must not keep the robot going, or cost it anything.
    document.addEventListener("visibilitychange", () => (document.hidden ? this.close() : this.mend()));
    setInterval(() => this.mend(), 250);
    this.mend();
  }

  get up() {
    return this.socket !== null && now() - this.heard < ABSENT;
  }

  // Our time of a moment on the robot's clock. It errs towards the past, by the quickest recent trip to the robot.
  localTime(robotTime) {
    return robotTime + Math.max(...this.offsets);
  }

  // Resolves to the reply, which has a `refusal` if the command was not carried out.
  command(action, values = {}) {
    // On a link that is down, a command could arrive much later. Only Stop is still welcome then.
    if (!(this.up || action === "stop") || !this.send(action, values)) {
      return Promise.resolve({ refusal: "there is no connection to the robot" });
    }
    return new Promise((resolve) => this.waiting.set(this.lastId, resolve));
  }

  send(action, values = {}) {
    if (this.socket?.readyState !== WebSocket.OPEN) return false;
    this.socket.send(JSON.stringify({ do: action, id: ++this.lastId, ...values }));
    return true;
  }

  mend() {
    if (this.socket && now() - Math.max(this.heard, this.tried) > GONE) this.close();
    if (!this.socket && !document.hidden && now() - this.tried > RETRY) this.open();
  }

  open() {
    const url = new URL("socket", location.href);
    url.protocol = url.protocol.replace("http", "ws");
    this.tried = now();
    this.socket = new WebSocket(url);
    this.socket.binaryType = "arraybuffer";
    this.socket.onmessage = ({ data }) => {
      this.heard = now();
      this.expired = false;
      if (typeof data === "string") this.receive(JSON.parse(data));
      else this.receivePicture(data);
    };
    this.socket.onclose = () => {
      this.close();
      // A socket does not tell why it was refused.
      fetch("icon.svg").then((response) => (this.expired = response.status === 403), () => {});
    };
  }

  close() {
    if (!this.socket) return;
    this.socket.onmessage = null;
    this.socket.onclose = null;
    this.socket.close();
    this.socket = null;
    this.offsets = [];
    for (const resolve of this.waiting.values()) resolve({ refusal: "the connection was lost before the answer came" });
    this.waiting.clear();
  }

  receive(message) {
    if (message.status) {
      this.send("beat", { sent: message.sent, at: now() });
      if (message.clocks) this.offsets = [...this.offsets.slice(-CLOCK_SAMPLES), message.clocks[0] - message.clocks[1]];
      this.onStatus(message.status);
    } else {
      this.waiting.get(message.id)?.(message);
      this.waiting.delete(message.id);
    }
  }

  async receivePicture(data) {
    const length = new DataView(data).getUint32(0);
    const facts = JSON.parse(new TextDecoder().decode(new Uint8Array(data, 4, length)));
    try {
      const image = await createImageBitmap(new Blob([new Uint8Array(data, 4 + length)], { type: "image/jpeg" }));
      const arrivedHere = this.offsets.length ? this.localTime(facts.arrived) : now();
      this.onPicture({ ...facts, image, taken: arrivedHere - facts.lag });
    } finally {
      this.send("shown");
    }
  }
}
