const { FsError } = require('./errors');
const { join, normalize, within } = require('./paths');

/** The path and everything below it: parents first, then by name. */
function walk(volume, path) {
  const entry = { path: normalize(path), ...volume.stat(path) };
  if (entry.type !== 'directory') return [entry];
  return [entry, ...volume.readdir(path).flatMap((name) => walk(volume, join(path, name)))];
}

function totalSize(entries) {
  return entries.reduce((sum, entry) => sum + entry.size, 0);
}

/** Removes a whole tree, or nothing if part of it is protected. */
function remove(volume, path) {
  const entries = walk(volume, path);
  volume.guard.checkMove(entries[0].path);
  for (const entry of entries.reverse()) {
    if (entry.type === 'directory') volume.rmdir(entry.path);
    else volume.unlink(entry.path);
  }
}

/** Copies a whole tree to a path that does not exist yet. */
function copy(volume, from, to) {
  const entries = walk(volume, from);
  const source = entries[0].path;
  const target = normalize(to);
  if (volume.exists(target)) throw new FsError('EEXIST', to);
  if (within(target, source)) throw new FsError('EINVAL', to);
  volume.guard.checkRoom(totalSize(entries), to);
  for (const entry of entries) {
    const path = target + entry.path.slice(source.length);
    if (entry.type === 'directory') volume.mkdir(path);
    else volume.writeFile(path, volume.readFile(entry.path));
  }
}

module.exports = { copy, remove, totalSize, walk };
