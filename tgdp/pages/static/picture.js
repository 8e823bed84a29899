// The trust graph on a canvas, which stays quick where a shape for each user would not.

const MOST_ROUTES_DRAWN = 3000;
const MOST_LABELS = 80;

class Picture {
  zoom = 1;
  centre = null; // the point of the layout that is in the middle, once the user has moved it
  chosen = -1;

  constructor(frame, choose) {
    this.canvas = frame.querySelector("canvas");
    for (const button of frame.querySelectorAll("[data-zoom]")) {
      button.onclick = () => this.zoomBy(Number(button.dataset.zoom));
    }
    this.listen(choose);
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.redraw();
  }

  listen(choose) {
    const canvas = this.canvas;
    let [last, travelled] = [null, 0];
    canvas.onpointerdown = (event) => {
      [last, travelled] = [event, 0];
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!last) {
        canvas.title = this.network.names[this.userAt(event)] ?? "";
        return;
      }
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      const { scale, centre } = this.view();
      this.centre = [centre[0] - dx / scale, centre[1] - dy / scale];
      [last, travelled] = [event, travelled + Math.hypot(dx, dy)];
      this.redraw();
    };
    canvas.onlostpointercapture = () => (last = null);
    canvas.onclick = (event) => travelled < 5 && choose(this.userAt(event));
    canvas.onwheel = (event) => {
      if (!event.ctrlKey) return; // a plain wheel scrolls the page
      event.preventDefault();
      this.zoomBy(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 100));
    };
  }

  show(network) {
    this.network = network;
    this.points = layOut(network);
    this.box = [0, 1].map((axis) =>
      this.points.reduce(
        ([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])],
        [Infinity, -Infinity],
      ),
    );
    this.redraw();
  }

  // A factor of 0 fits the whole graph again.
  zoomBy(factor) {
    this.zoom = Math.max(1, Math.min(300, this.zoom * factor));
    if (this.zoom === 1) this.centre = null;
    else if (this.chosen >= 0) this.centre = this.points[this.chosen];
    this.redraw();
  }

  highlight(user, bringIntoView) {
    this.chosen = user;
    if (user >= 0 && bringIntoView && this.zoom > 1) this.centre = this.points[user];
    this.redraw();
  }

  view() {
    const size = [this.canvas.clientWidth, this.canvas.clientHeight];
    const fits = this.box.map(([low, high], axis) => (size[axis] - 64) / Math.max(high - low, 1));
    const scale = this.zoom * Math.min(...fits, 150);
    const centre = this.centre ?? this.box.map(([low, high]) => (low + high) / 2);
    const place = ([x, y]) => [
      (x - centre[0]) * scale + size[0] / 2,
      (y - centre[1]) * scale + size[1] / 2,
    ];
    return { size, scale, centre, place };
  }

  userAt({ offsetX, offsetY }) {
    let [nearest, least] = [-1, 14];
    this.places?.forEach(([x, y], user) => {
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < least) [nearest, least] = [user, distance];
    });
    return nearest;
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    if (this.network) this.frame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { size, scale, place } = this.view();
    [this.canvas.width, this.canvas.height] = size.map((side) => side * devicePixelRatio);
    this.pen = this.canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(this.canvas);
    this.colours = Object.fromEntries(
      ["blue", "grey", "red", "orange", "card", "text"].map((name) => [name, style.getPropertyValue(`--${name}`)]),
    );
    this.places = this.points.map(place);
    this.radius = Math.max(0.5, Math.min(6, scale * (this.points.length > SMALL_GRAPH ? 0.3 : 0.09)));
    const visible = [...this.places.keys()].filter((user) =>
      this.places[user].every((at, axis) => at > -10 && at < size[axis] + 10),
    );
    this.drawEdges(visible);
    this.drawUsers(visible);
    this.drawLabels(visible.length <= MOST_LABELS ? visible : []);
  }

  drawEdges(visible) {
    const { trusts, receivers } = this.network;
    const { blue, grey, orange } = this.colours;
    if (trusts.length <= SMALL_GRAPH) {
      this.lines(trusts.keys(), trusts, grey, 0.25, 1);
      this.lines(trusts.keys(), receivers, blue, 0.85, 1.75);
    } else if (visible.reduce((sum, user) => sum + receivers[user].length, 0) <= MOST_ROUTES_DRAWN) {
      this.lines(visible, receivers, blue, 0.25, 1);
    }
    if (this.chosen >= 0) this.lines([this.chosen], trusts, orange, 0.6, 1.25);
  }

  lines(users, peers, colour, globalAlpha, lineWidth) {
    const pen = Object.assign(this.pen, { strokeStyle: colour, globalAlpha, lineWidth });
    for (const user of users) {
      pen.beginPath();
      for (const peer of peers[user]) {
        pen.moveTo(...this.places[user]);
        pen.lineTo(...this.places[peer]);
      }
      pen.stroke();
    }
    pen.globalAlpha = 1;
  }

  drawUsers(visible) {
    const { blue, grey, red, orange, card } = this.colours;
    const { network, radius } = this;
    for (const user of visible) {
      const role = roleOf(network, user);
      if (role === "member") this.disc(user, radius, grey);
      else if (role === "offline") this.disc(user, radius * 1.3, red, card);
      else this.disc(user, radius * (1.1 + 0.6 * network.weights[user]), blue);
    }
    if (this.chosen >= 0) this.disc(this.chosen, radius * 1.7 + 4, orange, "transparent");
  }

  // With `inside`, a ring.
  disc(user, radius, colour, inside) {
    const pen = Object.assign(this.pen, { fillStyle: inside ?? colour, strokeStyle: colour, lineWidth: 2 });
    pen.beginPath();
    pen.arc(...this.places[user], radius, 0, 2 * Math.PI);
    pen.fill();
    if (inside) pen.stroke();
  }

  // Aggregators come first, and a label that would cover another is left out.
  drawLabels(users) {
    const { names, weights } = this.network;
    const pen = Object.assign(this.pen, {
      font: "12px system-ui, sans-serif",
      textAlign: "center",
      lineJoin: "round",
      lineWidth: 3,
      fillStyle: this.colours.text,
      strokeStyle: this.colours.card,
    });
    const taken = [];
    for (const user of [this.chosen, ...users.sort((a, b) => weights[b] - weights[a])]) {
      if (user < 0) continue;
      const letters = [...names[user]];
      const text = letters.length > 20 ? `${letters.slice(0, 19).join("")}…` : names[user];
      const half = pen.measureText(text).width / 2 + 2;
      const [x, y] = [this.places[user][0], this.places[user][1] + this.radius * 1.7 + 13];
      if (taken.some(([tx, ty, th]) => Math.abs(tx - x) < th + half && Math.abs(ty - y) < 13)) continue;
      taken.push([x, y, half]);
      pen.strokeText(text, x, y);
      pen.fillText(text, x, y);
    }
  }
}
