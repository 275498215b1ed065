const { join, split } = require('./paths');

function matcher(part) {
  const escaped = part.replace(/[.+^${}()|[\]\\]/g, '\\$&');
  return new RegExp(`^${escaped.replaceAll('*', '.*').replaceAll('?', '.')}$`);
}

function isDirectory(volume, path) {
  return volume.exists(path) && volume.stat(path).type === 'directory';
}

function* expand(volume, path, parts) {
  if (parts.length === 0) {
    yield path;
    return;
  }
  if (!isDirectory(volume, path)) return;
  const [part, ...rest] = parts;
  if (part === '**') {
    yield* expand(volume, path, rest);
    for (const name of volume.readdir(path)) {
      yield* expand(volume, join(path, name), parts);
    }
    return;
  }
  const pattern = matcher(part);
  for (const name of volume.readdir(path)) {
    if (pattern.test(name)) yield* expand(volume, join(path, name), rest);
  }
}

/** The sorted paths that match: * and ? within a name, ** for any number of directories. */
function glob(volume, pattern) {
  return [...new Set(expand(volume, '/', split(pattern)))].sort();
}

module.exports = { glob };
