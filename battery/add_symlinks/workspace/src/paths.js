const { FsError } = require('./errors');

function split(path) {
  if (typeof path !== 'string' || !path.startsWith('/')) throw new FsError('EINVAL', path);
  const parts = [];
  for (const part of path.split('/')) {
    if (part === '..') parts.pop();
    else if (part !== '' && part !== '.') parts.push(part);
  }
  return parts;
}

function normalize(path) {
  return `/${split(path).join('/')}`;
}

function join(directory, name) {
  return normalize(`${directory}/${name}`);
}

function basename(path) {
  return split(path).at(-1) ?? '';
}

/** Whether path is directory or lies below it. Both must be normalized. */
function within(path, directory) {
  return directory === '/' || path === directory || path.startsWith(`${directory}/`);
}

module.exports = { basename, join, normalize, split, within };
