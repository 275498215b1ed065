const { element, label, shifted } = require('./svg');
const text = require('./text');

function entry(name, colour) {
  return element('rect', { y: -8, width: 8, height: 8, fill: colour }) + label(name, 12, 0, 'start');
}

function stacked(names, colours, x, y) {
  return names.map((name, index) => shifted(x, y + 16 * index, entry(name, colours[index]))).join('');
}

function besidePlot(names, colours, plot) {
  return stacked(names, colours, plot.right + 12, plot.top + 8);
}

function insidePlot(names, colours, plot) {
  const short = names.map((name) => text.shorten(name, 80));
  return stacked(short, colours, plot.right - 16 - text.widest(short), plot.top + 12);
}

function belowPlot(names, colours, plot) {
  const widths = names.map((name) => text.textWidth(name) + 24);
  return text
    .flowRows(widths, plot.right - plot.left)
    .map(({ row, offset }, index) =>
      shifted(plot.left + offset, plot.bottom + 34 + 16 * row, entry(names[index], colours[index])),
    )
    .join('');
}

const PLACES = { below: belowPlot, beside: besidePlot, inside: insidePlot };

function drawLegend(names, colours, { legend, plot }) {
  return legend === 'none' ? '' : PLACES[legend](names, colours, plot);
}

module.exports = { drawLegend };
