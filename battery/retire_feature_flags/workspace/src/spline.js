const { gradient, harmonic, neighbours } = require('./maths');
const { cubicTo } = require('./svg');

function tangents(points) {
  const slopes = neighbours(points).map(([from, to]) => gradient(from, to));
  return [slopes[0], ...neighbours(slopes).map(([a, b]) => harmonic(a, b)), slopes.at(-1)];
}

function monotonePath(points, tension) {
  const slopes = tangents(points);
  return neighbours(points).map(([[x1, y1], [x2, y2]], index) => {
    const reach = (tension * (x2 - x1)) / 3;
    const first = [x1 + reach, y1 + reach * slopes[index]];
    const second = [x2 - reach, y2 - reach * slopes[index + 1]];
    return cubicTo(first, second, [x2, y2]);
  });
}

module.exports = { monotonePath };
