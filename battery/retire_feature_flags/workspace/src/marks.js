const { blend } = require('./colours');
const { neighbours } = require('./maths');
const { monotonePath } = require('./spline');
const { element, lineTo, moveTo } = require('./svg');

function straightPath(points) {
  return points.slice(1).map(lineTo);
}

function stepPath(points) {
  return neighbours(points).map(([from, to]) => lineTo([to[0], from[1]]) + lineTo(to));
}

const CURVES = { smooth: monotonePath, step: stepPath, straight: straightPath };

function trace(points, { curve, tension }) {
  return moveTo(points[0]) + CURVES[curve](points, tension).join('');
}

function lineMark(points, colour, series) {
  return element('path', { d: trace(points, series), fill: 'none', stroke: colour });
}

function areaMark(points, colour, series, frame) {
  const floor = [points.at(-1), points[0]].map(([x]) => lineTo([x, frame.y(0)])).join('');
  const fill = blend(colour, '#ffffff', 0.6);
  return element('path', { d: `${trace(points, series)}${floor}Z`, fill, stroke: colour });
}

function barMark(points, colour, series, frame) {
  const gaps = neighbours(points).map(([from, to]) => to[0] - from[0]);
  const width = 0.8 * Math.min(40, ...gaps);
  const floor = frame.y(0);
  const bars = points.map(([x, y]) => {
    const box = { x: x - width / 2, y: Math.min(y, floor), width, height: Math.abs(y - floor) };
    return element('rect', { ...box, fill: colour });
  });
  return bars.join('');
}

function dotMark(points, colour) {
  return points.map(([cx, cy]) => element('circle', { cx, cy, r: 3, fill: colour })).join('');
}

const MARKS = { area: areaMark, bar: barMark, dot: dotMark, line: lineMark };

function drawSeries(series, colour, frame) {
  const points = series.points.map(([x, y]) => [frame.x(x), frame.y(y)]);
  return MARKS[series.mark](points, colour, series, frame);
}

module.exports = { drawSeries };
