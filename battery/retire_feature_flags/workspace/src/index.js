const { drawAxes } = require('./axes');
const { seriesColours } = require('./colours');
const { describeChart } = require('./describe');
const { readFlags } = require('./flags');
const { formatter } = require('./formats');
const { arrange } = require('./layout');
const { drawLegend } = require('./legend');
const { drawSeries } = require('./marks');
const { makeAxis, project } = require('./scales');
const { readSpec } = require('./spec');
const { element, label } = require('./svg');
const { applyTransforms } = require('./transforms');

function render(input) {
  const flags = readFlags(input.flags);
  const spec = readSpec(input, flags);
  const series = spec.series.map(applyTransforms);
  const points = series.flatMap((one) => one.points);
  const baseline = series.some((one) => one.mark === 'bar' || one.mark === 'area') ? [0] : [];
  const x = makeAxis(points.map(([value]) => value), spec.x, flags);
  const y = makeAxis([...baseline, ...points.map(([, value]) => value)], spec.y, flags);
  x.labels = x.ticks.map(formatter(spec.x, flags));
  y.labels = y.ticks.map(formatter(spec.y, flags));

  const layout = arrange(spec, y.labels, flags);
  const { left, right, top, bottom } = layout.plot;
  const frame = { ...layout.plot, x: project(x, left, right), y: project(y, bottom, top) };
  const colours = seriesColours(spec, flags);
  const parts = [
    flags.ariaLabels ? describeChart(spec.title, series) : '',
    spec.title ? label(spec.title, spec.width / 2, 18, 'middle') : '',
    spec.bare ? '' : drawAxes(x, y, frame),
    ...series.map((one, index) => drawSeries(one, colours[index], frame)),
    drawLegend(series.map((one) => one.name), colours, layout),
  ];
  return element('svg', { width: spec.width, height: spec.height }, parts.join(''));
}

module.exports = { render };
