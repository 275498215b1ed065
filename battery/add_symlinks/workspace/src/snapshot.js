const { walk } = require('./tree');
const { Volume } = require('./volume');

const VERSION = 1;

function save(volume) {
  const entries = walk(volume, '/')
    .slice(1)
    .map(({ path, type }) => (type === 'file' ? { path, text: volume.readFile(path) } : { path }));
  const { quota } = volume.guard;
  return JSON.stringify({
    version: VERSION,
    quota: Number.isFinite(quota) ? quota : null,
    protected: [...volume.guard.protected],
    entries,
  });
}

function load(json) {
  const snapshot = JSON.parse(json);
  if (snapshot.version !== VERSION) throw new Error(`unknown version ${snapshot.version}`);
  const volume = new Volume({ quota: snapshot.quota ?? Infinity });
  for (const entry of snapshot.entries) {
    if ('text' in entry) volume.writeFile(entry.path, entry.text);
    else volume.mkdir(entry.path);
  }
  for (const path of snapshot.protected) volume.protect(path);
  return volume;
}

module.exports = { load, save };
