const { element, label } = require('./svg');

function rule(x1, y1, x2, y2) {
  return element('line', { x1, y1, x2, y2, stroke: '#cccccc' });
}

function drawAxes(x, y, frame) {
  const across = x.ticks.map((tick, index) => {
    const at = frame.x(tick);
    const mark = rule(at, frame.bottom, at, frame.bottom + 4);
    return mark + label(x.labels[index], at, frame.bottom + 16, 'middle');
  });
  const upward = y.ticks.map((tick, index) => {
    const at = frame.y(tick);
    const grid = rule(frame.left, at, frame.right, at);
    return grid + label(y.labels[index], frame.left - 6, at + 4, 'end');
  });
  return [...across, ...upward].join('');
}

module.exports = { drawAxes };
