const { FORMATS } = require('./formats');

const MARKS = ['line', 'area', 'bar', 'dot'];
const PALETTES = ['plain', 'ramp'];
const LEGENDS = ['none', 'inside'];

function oneOf(name, value, choices) {
  if (value !== undefined && !choices.includes(value)) {
    throw new Error(`${name} must be one of ${choices.join(', ')}`);
  }
  return value;
}

function readAxis(axis = {}) {
  return {
    scale: oneOf('scale', axis.scale, ['linear', 'log']) ?? 'linear',
    format: oneOf('format', axis.format, Object.keys(FORMATS)),
    count: axis.count ?? 5,
  };
}

function readTension(tension = 1) {
  if (!(tension >= 0 && tension <= 1)) throw new Error('tension must be from 0 to 1');
  return tension;
}

function readSeries(series, index, curves) {
  if (!series.points?.length || !series.points.flat().every(Number.isFinite)) {
    throw new Error(`series ${index + 1} needs points made of numbers`);
  }
  const curve = oneOf('curve', series.curve, curves) ?? 'straight';
  return {
    name: series.name ?? `series ${index + 1}`,
    mark: oneOf('mark', series.mark, MARKS) ?? 'line',
    curve,
    tension: curve === 'smooth' ? readTension(series.tension) : null,
    transforms: series.transforms ?? [],
    points: [...series.points].sort((a, b) => a[0] - b[0]),
  };
}

function readSpec(input, flags) {
  if (!input.series?.length) throw new Error('a chart needs a series');
  const curves = ['straight', 'step', ...(flags.smoothLines ? ['smooth'] : [])];
  return {
    title: input.title ?? '',
    width: input.width ?? 400,
    height: input.height ?? 240,
    bare: Boolean(input.bare),
    palette: oneOf('palette', input.palette, PALETTES),
    legend: oneOf('legend', input.legend, LEGENDS),
    x: readAxis(input.x),
    y: readAxis(input.y),
    series: input.series.map((series, index) => readSeries(series, index, curves)),
  };
}

module.exports = { readSpec };
