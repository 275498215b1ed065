const DEFAULTS = {
  ariaLabels: false,
  compactNumbers: true,
  measuredLayout: false,
  niceTicks: true,
  smoothLines: false,
  wheelColours: true,
};

function readFlags(chosen = {}) {
  for (const name of Object.keys(chosen)) {
    if (!Object.hasOwn(DEFAULTS, name)) throw new Error(`unknown flag ${name}`);
  }
  return { ...DEFAULTS, ...chosen };
}

module.exports = { readFlags };
