// The picture: what is drawn over it, and picking on it.

const COLOURS = { TRACKING: "#2bff7a", UNCERTAIN: "#ffc21a" };
const LEAST_DRAG = { mouse: 5, pen: 8, touch: 14 }; // CSS pixels. Anything shorter is a tap.
const PORTRAIT_MARGIN = 1.25; // as in the target's portrait

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Stage {
  // `onPick` takes "point" or "box" and its values, and resolves once the robot has answered.
  constructor(canvas, onPick) {
    this.canvas = canvas;
    this.onPick = onPick;
    this.picture = null; // the one on the screen, which stands still while a finger is down
    this.newest = null;
    this.drag = null;
    this.pick = null; // drawn until it is answered
    canvas.addEventListener("pointerdown", (event) => this.press(event));
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", () => this.endDrag());
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    // Otherwise a quick drag counts as a fling, and the next tap on a button only ends that.
    canvas.addEventListener("touchstart", (event) => event.preventDefault(), { passive: false });
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  show(picture) {
    if (this.newest !== this.picture) this.newest.image.close();
    this.newest = picture;
    if (!this.drag) this.catchUp();
  }

  catchUp() {
    if (this.picture !== this.newest) this.picture?.image.close();
    this.picture = this.newest;
    this.canvas.parentElement.style.setProperty("--shape", this.picture.width / this.picture.height);
    this.draw();
  }

  // From the image's pixels to the canvas's CSS pixels.
  get fit() {
    const { clientWidth, clientHeight } = this.canvas;
    const { width, height } = this.picture;
    const scale = Math.min(clientWidth / width, clientHeight / height);
    return { scale, left: (clientWidth - scale * width) / 2, top: (clientHeight - scale * height) / 2 };
  }

  // Picking

  place(event) {
    const { scale, left, top } = this.fit;
    const corner = this.canvas.getBoundingClientRect();
    return { x: (event.clientX - corner.left - left) / scale, y: (event.clientY - corner.top - top) / scale };
  }

  press(event) {
    if (this.drag) return this.endDrag(); // A second finger is a pinch, or a palm.
    if (!this.picture || event.button !== 0 || !event.isPrimary) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.drag = { from: this.place(event), to: this.place(event) };
  }

  move(event) {
    if (!this.drag || !event.isPrimary) return;
    this.drag.to = this.place(event);
    this.draw();
  }

  async release(event) {
    if (!this.drag) return;
    this.drag.to = this.place(event);
    const { from, to } = this.drag;
    const { width, height, stamp } = this.picture;
    const isTap = Math.hypot(to.x - from.x, to.y - from.y) * this.fit.scale < (LEAST_DRAG[event.pointerType] ?? 8);
    const pick = isTap ? from : this.draggedBox;
    if (pick.x < 0 || pick.y < 0 || pick.x >= width || pick.y >= height) return this.endDrag(); // beside the picture
    this.pick = pick;
    this.endDrag();
    await this.onPick(isTap ? "point" : "box", { ...pick, stamp });
    if (this.pick === pick) this.pick = null;
    this.draw();
  }

  endDrag() {
    if (!this.drag) return;
    this.drag = null;
    this.catchUp();
  }

  get draggedBox() {
    const { from, to } = this.drag;
    const xs = [from.x, to.x].map((x) => clamp(x, 0, this.picture.width));
    const ys = [from.y, to.y].map((y) => clamp(y, 0, this.picture.height));
    return { x: Math.min(...xs), y: Math.min(...ys), w: Math.abs(xs[1] - xs[0]), h: Math.abs(ys[1] - ys[0]) };
  }

  // Drawing

  draw() {
    if (!this.picture) return;
    const { canvas, picture } = this;
    const { scale, left, top } = this.fit;
    const density = Math.min(devicePixelRatio, 2);
    const width = Math.round(canvas.clientWidth * density);
    const height = Math.round(canvas.clientHeight * density);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const pen = canvas.getContext("2d");
    pen.resetTransform();
    pen.clearRect(0, 0, width, height);
    pen.setTransform(density * scale, 0, 0, density * scale, density * left, density * top);
    pen.drawImage(picture.image, 0, 0, picture.width, picture.height);
    if (picture.target) drawTarget(pen, picture.target, 1 / scale);
    const mark = this.drag ? this.draggedBox : this.pick;
    if (mark) drawMark(pen, mark, 1 / scale);
  }

  // What is in the box now, framed like the target's portrait.
  drawCandidate(canvas) {
    const pen = canvas.getContext("2d");
    pen.clearRect(0, 0, canvas.width, canvas.height);
    if (!this.picture?.target?.box) return;
    const { image, width, height, target } = this.picture;
    const [x, y, w, h] = target.box;
    const scale = canvas.width / (PORTRAIT_MARGIN * Math.max(w, h));
    const left = canvas.width / 2 - scale * (x + w / 2);
    const top = canvas.height / 2 - scale * (y + h / 2);
    pen.drawImage(image, left, top, scale * width, scale * height);
    // In a crowd, the square holds others too.
    stroke(pen, rectangle(left + scale * x, top + scale * y, scale * w, scale * h), COLOURS[target.state], 3, 1);
  }
}

function rectangle(x, y, w, h) {
  const path = new Path2D();
  path.rect(x, y, w, h);
  return path;
}

// With a dark edge, so that it shows on any background. `unit` is a CSS pixel.
function stroke(pen, path, colour, width, unit, dashes = []) {
  pen.lineJoin = "round";
  pen.setLineDash(dashes.map((length) => length * unit));
  for (const [style, extra] of [["#000a", 2], [colour, 0]]) {
    pen.strokeStyle = style;
    pen.lineWidth = (width + extra) * unit;
    pen.stroke(path);
  }
}

function drawTarget(pen, { state, box, outline, neighbours }, unit) {
  for (const neighbour of neighbours) stroke(pen, rectangle(...neighbour), "#fff", 1.5, unit, [4, 4]);
  if (!box) return;
  const mask = new Path2D();
  for (const points of outline) {
    mask.moveTo(points[0], points[1]);
    for (let at = 2; at < points.length; at += 2) mask.lineTo(points[at], points[at + 1]);
    mask.closePath();
  }
  // A tint would change the colours by which the operator knows the target.
  pen.fillStyle = "#ffffff28";
  pen.fill(mask, "evenodd");
  pen.setLineDash([]);
  pen.strokeStyle = COLOURS[state];
  pen.lineWidth = 1.25 * unit;
  pen.stroke(mask);
  stroke(pen, rectangle(...box), COLOURS[state], 2.5, unit, state === "TRACKING" ? [] : [10, 7]);
}

function drawMark(pen, { x, y, w, h }, unit) {
  const path = new Path2D();
  if (w === undefined) path.arc(x, y, 24 * unit, 0, 2 * Math.PI);
  else path.rect(x, y, w, h);
  stroke(pen, path, "#4fd8ff", 3, unit);
}
