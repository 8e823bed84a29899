// Where each user is drawn. Neighbours end up about 1 apart.

const SMALL_GRAPH = 120;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));

function layOut(network) {
  return network.names.length <= SMALL_GRAPH ? byDistance(network.trusts) : byAggregator(network);
}

function sunflower(index) {
  const radius = 0.62 * Math.sqrt(index ? index + 1 : 0);
  return [radius * Math.cos(index * GOLDEN_ANGLE), radius * Math.sin(index * GOLDEN_ANGLE)];
}

// Nudges each pair towards its distance in the graph. Roles play no part, so that the picture
// stays still while nodes come and go.
function byDistance(trusts) {
  const hops = hopCounts(trusts);
  const apart = Math.max(1, ...hops.flat().filter(Number.isFinite)) + 1;
  const points = trusts.map((_, user) => sunflower(user));
  for (let step = apart * apart; step > 0.02; step *= 0.93) {
    points.forEach((a, v) => {
      for (let u = 0; u < v; u++) {
        const b = points[u];
        const wanted = Math.min(hops[v][u], apart);
        const [dx, dy] = [a[0] - b[0], a[1] - b[1]];
        const length = Math.hypot(dx, dy) || 1;
        const move = (Math.min(step / wanted ** 2, 1) * (length - wanted)) / (2 * length);
        a[0] -= move * dx;
        a[1] -= move * dy;
        b[0] += move * dx;
        b[1] += move * dy;
      }
    });
  }
  return lyingFlat(points);
}

function hopCounts(trusts) {
  const hops = trusts.map((_, v) => trusts.map((_, u) => (u === v ? 0 : Infinity)));
  trusts.forEach((peers, v) => peers.forEach((u) => (hops[v][u] = hops[u][v] = 1)));
  for (const via of hops.keys()) {
    for (const row of hops) {
      for (const u of row.keys()) row[u] = Math.min(row[u], row[via] + hops[via][u]);
    }
  }
  return hops;
}

// Turns the longest axis level, since pages are wider than they are tall.
function lyingFlat(points) {
  const mean = (of) => points.reduce((sum, point) => sum + of(point), 0) / points.length;
  const [mx, my] = [mean(([x]) => x), mean(([, y]) => y)];
  const skew = mean(([x, y]) => 2 * (x - mx) * (y - my));
  const angle = Math.atan2(skew, mean(([x, y]) => (x - mx) ** 2 - (y - my) ** 2)) / 2;
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  return points.map(([x, y]) => [x * cos + y * sin, y * cos - x * sin]);
}

// Each aggregator sits in a disc of those who send to it. Discs fill rows, the largest first.
function byAggregator({ weights, receivers }) {
  const discs = new Map();
  weights.forEach((weight, user) => {
    if (weight || !weights[receivers[user][0]]) discs.set(user, [user]);
  });
  receivers.forEach((own, user) => {
    if (!discs.has(user)) discs.get(own[0]).push(user);
  });
  const side = (disc) => (disc.length > 1 ? 1.24 * Math.sqrt(disc.length) : 0) + 1.5;
  const sorted = [...discs.values()].sort((a, b) => b.length - a.length);
  const width = Math.sqrt(1.8 * sorted.reduce((area, disc) => area + side(disc) ** 2, 0));
  const points = [];
  let [left, top, height] = [0, 0, 0];
  for (const disc of sorted) {
    if (left + side(disc) > width) [left, top, height] = [0, top + height, 0];
    height = Math.max(height, side(disc));
    disc.forEach((user, index) => {
      const [x, y] = sunflower(index);
      points[user] = [left + side(disc) / 2 + x, top + height / 2 + y];
    });
    left += side(disc);
  }
  return points;
}
