const maths = require('./maths');

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
}

function roundedTicks([low, high], count) {
  const step = roundStep((high - low) / count);
  const ticks = [];
  for (let n = Math.floor(low / step); n <= Math.ceil(high / step); n++) {
    ticks.push(maths.significant(n * step, 12));
  }
  return ticks;
}

function widen([low, high], share) {
  const margin = (high - low) * share;
  return [low === 0 ? 0 : low - margin, high + margin];
}

function evenTicks(range, count) {
  return maths.divide(...widen(range, 0.05), count).map((tick) => maths.significant(tick, 4));
}

function decadeTicks([low, high]) {
  if (low <= 0) throw new Error('a log scale needs positive values');
  const ticks = [];
  for (let n = Math.floor(Math.log10(low)); n <= Math.ceil(Math.log10(high)); n++) {
    ticks.push(Number(`1e${n}`));
  }
  return ticks;
}

const TICKS = { even: evenTicks, linear: roundedTicks, log: decadeTicks };

function makeAxis(values, { scale, count }, flags) {
  const kind = scale === 'linear' && !flags.niceTicks ? 'even' : scale;
  return { scale, ticks: TICKS[kind](maths.extent(values), count) };
}

function project({ scale, ticks }, from, to) {
  const warp = scale === 'log' ? Math.log10 : Number;
  const low = warp(ticks[0]);
  const high = warp(ticks.at(-1));
  return (value) => maths.lerp(from, to, (warp(value) - low) / (high - low));
}

module.exports = { makeAxis, project };
