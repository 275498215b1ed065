const maths = require('./maths');

function cumulative(points) {
  return points.map(([x], index) => [x, maths.total(points.slice(0, index + 1).map(([, y]) => y))]);
}

function smooth(points, { window = 3 }) {
  return points.map(([x], index) => {
    const recent = points.slice(Math.max(0, index - window + 1), index + 1);
    return [x, maths.mean(recent.map(([, y]) => y))];
  });
}

function rate(points) {
  if (points.length < 2) throw new Error('a rate needs two points');
  return maths.neighbours(points).map(([from, to]) => [to[0], maths.gradient(from, to)]);
}

function histogram(points, { bins = 5 }) {
  const values = points.map(([, y]) => y);
  const edges = maths.divide(...maths.extent(values), bins);
  return maths.neighbours(edges).map(([low, high], index) => {
    const inside = values.filter((value) => value >= low && (value < high || index === bins - 1));
    return [maths.mean([low, high]), inside.length];
  });
}

const TRANSFORMS = { cumulative, histogram, rate, smooth };

function applyTransforms(series) {
  let { points } = series;
  for (const { type, ...options } of series.transforms) {
    if (!Object.hasOwn(TRANSFORMS, type)) throw new Error(`unknown transform ${type}`);
    points = TRANSFORMS[type](points, options);
  }
  return { ...series, points };
}

module.exports = { applyTransforms };
