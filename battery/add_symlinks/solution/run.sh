node - <<'PATCH'
const fs = require('node:fs');

function edit(name, old, replacement) {
  const parts = fs.readFileSync(name, 'utf8').split(old);
  if (parts.length !== 2) throw new Error(`${name}: no single match for ${old}`);
  fs.writeFileSync(name, parts.join(replacement));
}

edit('src/errors.js', `
  EISDIR: 'is a directory',
`, `
  EISDIR: 'is a directory',
  ELOOP: 'too many links',
`);

edit('src/nodes.js', `
module.exports = { Directory, File };
`, `
class Link extends File {
  type = 'link';
}

module.exports = { Directory, File, Link };
`);

edit('src/paths.js', `
    if (part === '..') parts.pop();
    else if (part !== '' && part !== '.') parts.push(part);
`, `
    if (part !== '' && part !== '.') parts.push(part);
`);

edit('src/shell.js', `
    this.cwd = path;
`, `
    this.cwd = this.volume.realpath(path);
`);

edit('src/glob.js', `
  const pattern = matcher(part);
`, `
  if (part === '..') yield* expand(volume, join(path, part), rest);
  const pattern = matcher(part);
`);

edit('src/resolver.js', `
  locate(path) {
    const parts = split(path);
`, `
  locate(path, follow = true) {
    const todo = split(path);
    let real = [];
    let links = 0;
    while (todo.length > 0) {
      const part = todo.shift();
      const directory = this.#directory(real, path);
      const node = directory.children.get(part);
      if (part === '..') real.pop();
      else if (node?.type !== 'link' || (todo.length === 0 && !follow)) real.push(part);
      else if (++links > 40) throw new FsError('ELOOP', path);
      else {
        if (node.text.startsWith('/')) real = [];
        todo.unshift(...node.text.split('/').filter((name) => name !== '' && name !== '.'));
      }
    }
    return this.#place(\`/\${real.join('/')}\`);
  }

  #place(path) {
    const parts = split(path);
`);

edit('src/volume.js', `
const { Directory, File } = require('./nodes');
`, `
const { Directory, File, Link } = require('./nodes');
`);

edit('src/volume.js', `
  exists(path) {
`, `
  lstat(path) {
    const { type, size } = this.#existing(path, false).node;
    return { type, size };
  }

  symlink(target, path) {
    this.#create(this.place(path), new Link(target));
  }

  readlink(path) {
    const { node } = this.#existing(path, false);
    if (node.type !== 'link') throw new FsError('EINVAL', path);
    return node.text;
  }

  realpath(path) {
    return this.#existing(path).path;
  }

  place(path) {
    return this.#resolver.locate(path, false);
  }

  exists(path) {
`);

edit('src/volume.js', `
      if (error.code === 'ENOENT' || error.code === 'ENOTDIR') return false;
`, `
      if (['ENOENT', 'ENOTDIR', 'ELOOP'].includes(error.code)) return false;
`);

edit('src/volume.js', `
    if (!recursive) return this.#create(this.#resolver.locate(path), new Directory());
`, `
    if (!recursive) return this.#create(this.place(path), new Directory());
`);

edit('src/volume.js', `
    const place = this.#existing(path);
    if (place.node.type !== 'file') throw new FsError('EISDIR', path);
`, `
    const place = this.#existing(path, false);
    if (place.node.type === 'directory') throw new FsError('EISDIR', path);
`);

edit('src/volume.js', `
    const place = this.#directory(path);
`, `
    const place = this.#directory(path, false);
`);

edit('src/volume.js', `
    const source = this.#existing(from);
    const target = this.#resolver.locate(to);
`, `
    const source = this.#existing(from, false);
    const target = this.place(to);
`);

edit('src/volume.js', `
  #existing(path) {
    const place = this.#resolver.locate(path);
`, `
  #existing(path, follow) {
    const place = this.#resolver.locate(path, follow);
`);

edit('src/volume.js', `
  #directory(path) {
    const place = this.#existing(path);
`, `
  #directory(path, follow) {
    const place = this.#existing(path, follow);
`);

edit('src/tree.js', `
  const entry = { path: normalize(path), ...volume.stat(path) };
`, `
  const entry = { path: normalize(path), ...volume.lstat(path) };
`);

edit('src/tree.js', `
    else volume.writeFile(path, volume.readFile(entry.path));
`, `
    else if (entry.type === 'link') volume.symlink(volume.readlink(entry.path), path);
    else volume.writeFile(path, volume.readFile(entry.path));
`);

edit('src/tree.js', `
  const entries = walk(volume, path);
`, `
  const entries = walk(volume, volume.place(path).path);
`);

edit('src/tree.js', `
  const entries = walk(volume, from);
  const source = entries[0].path;
  const target = normalize(to);
  if (volume.exists(target)) throw new FsError('EEXIST', to);
`, `
  const entries = walk(volume, volume.place(from).path);
  const source = entries[0].path;
  const { path: target, node } = volume.place(to);
  if (node) throw new FsError('EEXIST', to);
`);

edit('src/glob.js', `
      yield* expand(volume, join(path, name), parts);
`, `
      const child = join(path, name);
      if (volume.lstat(child).type !== 'link') yield* expand(volume, child, parts);
`);

edit('src/snapshot.js', `
    .map(({ path, type }) => (type === 'file' ? { path, text: volume.readFile(path) } : { path }));
`, `
    .map(({ path, type }) => {
      if (type === 'link') return { path, target: volume.readlink(path) };
      return type === 'file' ? { path, text: volume.readFile(path) } : { path };
    });
`);

edit('src/snapshot.js', `
    else volume.mkdir(entry.path);
`, `
    else if ('target' in entry) volume.symlink(entry.target, entry.path);
    else volume.mkdir(entry.path);
`);
PATCH
