function extent(values) {
  const low = Math.min(...values);
  const high = Math.max(...values);
  return low === high ? [low, low + 1] : [low, high];
}

function lerp(from, to, share) {
  return from + (to - from) * share;
}

function divide(low, high, parts) {
  return Array.from({ length: parts + 1 }, (_, index) => lerp(low, high, index / parts));
}

function clamp(value, low, high) {
  return Math.min(high, Math.max(low, value));
}

function total(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

function mean(values) {
  return total(values) / values.length;
}

function harmonic(a, b) {
  return a * b <= 0 ? 0 : (2 * a * b) / (a + b);
}

function gradient([x1, y1], [x2, y2]) {
  return x1 === x2 ? 0 : (y2 - y1) / (x2 - x1);
}

function neighbours(items) {
  return items.slice(1).map((item, index) => [items[index], item]);
}

function significant(value, digits) {
  return Number(value.toPrecision(digits));
}

module.exports = {
  clamp,
  divide,
  extent,
  gradient,
  harmonic,
  lerp,
  mean,
  neighbours,
  significant,
  total,
};
