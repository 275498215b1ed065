const { element, escapeXml } = require('./svg');
const { listWords } = require('./text');

function direction({ name, points }) {
  const change = points.at(-1)[1] - points[0][1];
  return `${name} ${change > 0 ? 'rises' : change < 0 ? 'falls' : 'ends where it began'}`;
}

function describeChart(title, series) {
  return element('desc', {}, escapeXml(`${title || 'Chart'}: ${listWords(series.map(direction))}.`));
}

module.exports = { describeChart };
