const { join } = require('./paths');
const { remove } = require('./tree');

/** Turns { 'a.txt': 'text', docs: { ... } } into files below a directory, replacing what differs. */
function populate(volume, directory, layout) {
  volume.mkdir(directory, { recursive: true });
  for (const [name, content] of Object.entries(layout)) {
    const path = join(directory, name);
    const type = typeof content === 'string' ? 'file' : 'directory';
    if (volume.exists(path) && volume.stat(path).type !== type) remove(volume, path);
    if (type === 'directory') populate(volume, path, content);
    else if (!volume.exists(path) || volume.readFile(path) !== content) volume.writeFile(path, content);
  }
}

/** Runs an action, and returns the net effect on each path that it touched. */
function track(volume, action) {
  const effects = new Map();
  const stop = volume.watch('/', ({ type, path }) => {
    const before = effects.get(path);
    if (before === 'create' && type === 'delete') effects.delete(path);
    else if (before === 'delete' && type === 'create') effects.set(path, 'change');
    else if (before !== 'create') effects.set(path, type);
  });
  try {
    action();
  } finally {
    stop();
  }
  return Object.fromEntries(effects);
}

module.exports = { populate, track };
