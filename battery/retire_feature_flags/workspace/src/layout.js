const { widest } = require('./text');

function inset({ width, height }, [top, right, bottom, left]) {
  return { top, right: width - right, bottom: height - bottom, left };
}

function titleRoom(spec) {
  return spec.title ? 32 : 12;
}

function footerRoom(spec) {
  return spec.legend ? 24 : 24 + 16 * Math.ceil(spec.series.length / 3);
}

function fixedMargins(spec) {
  if (spec.bare) return { plot: inset(spec, [2, 2, 2, 2]), legend: 'none' };
  const plot = inset(spec, [titleRoom(spec), 16, footerRoom(spec), 56]);
  return { plot, legend: spec.legend ?? 'below' };
}

function fittedMargins(spec, tickLabels) {
  const legend = spec.legend ?? 'beside';
  const names = spec.series.map((series) => series.name);
  const right = legend === 'beside' ? 32 + widest(names) : 16;
  return { plot: inset(spec, [titleRoom(spec), right, 24, 12 + widest(tickLabels)]), legend };
}

function arrange(spec, tickLabels, flags) {
  const measure = flags.measuredLayout && !spec.bare;
  return measure ? fittedMargins(spec, tickLabels) : fixedMargins(spec);
}

module.exports = { arrange };
